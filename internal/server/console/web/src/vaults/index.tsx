import "./vaults.css";
import type { AreaProps } from "../shell/router.ts";
import { Callback } from "./callback.tsx";
import { CredentialPage } from "./credential.tsx";
import { VaultList } from "./list.tsx";
import { VaultPage } from "./vault.tsx";

export function Vaults({ rest: [vaultId, part, id] }: AreaProps) {
	if (!vaultId) return <VaultList />;
	if (vaultId === "callback") return <Callback />;
	return part === "credentials" && id ? <CredentialPage key={id} vaultId={vaultId} id={id} /> : <VaultPage key={vaultId} id={vaultId} />;
}
