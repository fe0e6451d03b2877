import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Environments(_: AreaProps) {
	return (
		<Page title="Environments">
			<Empty icon="environment" title="Nothing here yet" />
		</Page>
	);
}
