import type { SessionProps } from "./slots.ts";

export function Conversation(_: SessionProps & { thread?: string }) {
	return <div class="session-talk" />;
}
