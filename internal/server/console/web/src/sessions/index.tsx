import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Sessions(_: AreaProps) {
	return (
		<Page title="Sessions">
			<Empty icon="session" title="Nothing here yet" />
		</Page>
	);
}
