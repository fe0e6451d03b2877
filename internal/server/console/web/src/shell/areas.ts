import type { ComponentType } from "preact";
import { Agents } from "../agents/index.tsx";
import { can } from "../api/index.ts";
import { Environments } from "../environments/index.tsx";
import { Files } from "../files/index.tsx";
import { Keys } from "../keys/index.tsx";
import { Sessions } from "../sessions/index.tsx";
import { Skills } from "../skills/index.tsx";
import type { IconName } from "../ui/index.ts";
import { Vaults } from "../vaults/index.tsx";
import { Workspace } from "../workspace/index.tsx";
import type { AreaProps } from "./router.ts";

interface Area {
	path: string;
	label: string;
	icon: IconName;
	/** Pressed after "g". */
	key: string;
	view: ComponentType<AreaProps>;
	/** It is in the menu only for an admin. */
	admin?: boolean;
}

export const areas: Area[] = [
	{ path: "sessions", label: "Sessions", icon: "session", key: "s", view: Sessions },
	{ path: "agents", label: "Agents", icon: "agent", key: "a", view: Agents },
	{ path: "environments", label: "Environments", icon: "environment", key: "e", view: Environments },
	{ path: "skills", label: "Skills", icon: "skill", key: "i", view: Skills },
	{ path: "files", label: "Files", icon: "file", key: "f", view: Files },
	{ path: "vaults", label: "Vaults", icon: "vault", key: "v", view: Vaults },
	{ path: "keys", label: "Keys", icon: "key", key: "k", view: Keys, admin: true },
	{ path: "workspace", label: "Workspace", icon: "chart", key: "w", view: Workspace, admin: true },
];

/** Those that the key may use. */
export const openAreas = (): Area[] => areas.filter((area) => !area.admin || can("admin"));
