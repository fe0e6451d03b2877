// The tabs on what a session has made and used.
import "./work.css";
import type { ComponentType } from "preact";
import type { SessionTab } from "../session/slots.ts";
import { Changes } from "./changes.tsx";
import { Files } from "./files.tsx";
import { Jobs } from "./jobs.tsx";
import { Outputs } from "./outputs.tsx";
import type { Props } from "./shared.tsx";
import { Usage } from "./usage.tsx";

const tab = (label: string, View: ComponentType<Props>): SessionTab => ({
	path: label.toLowerCase(),
	label,
	view: ({ store }) => <View session={store.session.value} />,
});

export const workTabs = [tab("Changes", Changes), tab("Files", Files), tab("Outputs", Outputs), tab("Jobs", Jobs), tab("Usage", Usage)];
