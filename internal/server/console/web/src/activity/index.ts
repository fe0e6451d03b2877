// The network side of a session: its questions, its hosts and its uses of secrets.
import "./activity.css";
import type { SessionTab } from "../session/slots.ts";
import { Network } from "./network.tsx";
import { Secrets } from "./secrets.tsx";

export { ApprovalCard } from "./card.tsx";

export const activityTabs: SessionTab[] = [
	{ path: "network", label: "Network", view: Network },
	{ path: "secrets", label: "Secrets", view: Secrets },
];
