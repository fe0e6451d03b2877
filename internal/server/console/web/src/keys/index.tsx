import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Keys(_: AreaProps) {
	return (
		<Page title="Keys">
			<Empty icon="key" title="Nothing here yet" />
		</Page>
	);
}
