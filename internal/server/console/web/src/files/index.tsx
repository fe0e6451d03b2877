import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Files(_: AreaProps) {
	return (
		<Page title="Files">
			<Empty icon="file" title="Nothing here yet" />
		</Page>
	);
}
