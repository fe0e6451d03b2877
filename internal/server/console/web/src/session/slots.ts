// What other areas add to a session's page.
import type { ComponentType } from "preact";
import { ApprovalCard, activityTabs } from "../activity/index.ts";
import { AppUnderCall } from "../apps/index.tsx";
import { workTabs } from "../work/index.tsx";
import type { Call } from "./calls.ts";
import type { SessionStore } from "./store.ts";

export interface SessionProps {
	store: SessionStore;
}

export interface SessionTab {
	/** It is at /console/sessions/ID/PATH, and gets the rest of the address. */
	path: string;
	label: string;
	view: ComponentType<SessionProps & { rest: string[] }>;
}

/** They follow the transcript's own tab. Each is put in a padded column that scrolls. */
export const tabs: SessionTab[] = [...activityTabs, ...workTabs];

/** What waits for a person, other than a call. They stand at the foot of every tab, above the composer, and are empty at other times. */
export const cards: ComponentType<SessionProps>[] = [ApprovalCard];

/** What stands under each call of an MCP tool, folded or not, for as long as its row is near the view. `call.answers.result` is a signal. */
export const underMCPCall: ComponentType<SessionProps & { call: Call }>[] = [AppUnderCall];
