export * from "./client.ts";
export { can, me } from "./credentials.ts";
export * from "./hooks.ts";
export type { AgentSummary, ApiKey, Model, Money, Page as ListPage, Role, Session, SessionStatus, Usage } from "./types.ts";
