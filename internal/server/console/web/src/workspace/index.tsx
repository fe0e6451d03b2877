import "./workspace.css";
import { can, me, path, useGet, usePoll } from "../api/index.ts";
import { Needs, NoSuchPage } from "../forms/parts.tsx";
import { type AreaProps, href } from "../shell/router.ts";
import { LinkButton, Load, Page } from "../ui/index.ts";
import { AllWorkspaces } from "./all.tsx";
import { Overview } from "./overview.tsx";
import type { Workspace as Described } from "./types.ts";

export function Workspace({ rest: [view, name] }: AreaProps) {
	if (view && view !== "all") return <NoSuchPage />;
	return (
		<Needs least={view ? "operator" : "admin"} title="Workspace">
			{view && !name ? <AllWorkspaces /> : <One key={name} name={name} />}
		</Needs>
	);
}

/** Without a name it is the key's own. */
function One({ name }: { name?: string }) {
	const loaded = useGet<Described>(name ? path`/v1/paddock/workspaces/${name}` : "/v1/paddock/workspace");
	usePoll(loaded, 15_000);
	const all = { href: href("workspace", "all"), label: "All workspaces" };
	return (
		<Page
			title={`Workspace ${name ?? me.value?.workspace}`}
			description="What it has used, and the limits that the server's configuration gives it."
			back={name ? all : undefined}
			actions={!name && can("operator") && <LinkButton href={all.href}>{all.label}</LinkButton>}
		>
			<Load from={loaded}>{(workspace) => <Overview workspace={workspace} />}</Load>
			{!can("operator") && (
				<p class="muted small">
					Seeing or creating other workspaces needs an operator's key, which <code>paddockd keys create --role operator</code> makes on the
					server's machine.
				</p>
			)}
		</Page>
	);
}
