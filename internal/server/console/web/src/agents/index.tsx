import "./agents.css";
import { Needs, NoSuchPage } from "../forms/parts.tsx";
import { type AreaProps, route } from "../shell/router.ts";
import { AgentPage } from "./detail.tsx";
import { EditAgent } from "./editor.tsx";
import { AgentList } from "./list.tsx";

export function Agents({ rest: [id, view] }: AreaProps) {
	if (!id) return <AgentList />;
	if (id === "new" || view === "edit") {
		const from = route.value.query.get("from");
		return (
			<Needs least="member" title="Agents">
				<EditAgent key={`${id} ${from}`} id={id === "new" ? undefined : id} from={from} />
			</Needs>
		);
	}
	return view === undefined || view === "versions" || view === "json" ? <AgentPage key={id} id={id} view={view} /> : <NoSuchPage />;
}
