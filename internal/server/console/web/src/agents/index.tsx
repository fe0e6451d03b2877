import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Agents(_: AreaProps) {
	return (
		<Page title="Agents">
			<Empty icon="agent" title="Nothing here yet" />
		</Page>
	);
}
