import "./sessions.css";
import type { AreaProps } from "../shell/router.ts";
import { SessionList } from "./list.tsx";
import { NewSession } from "./new.tsx";

export function Sessions({ rest }: AreaProps) {
	return rest[0] === "new" ? <NewSession /> : <SessionList />;
}
