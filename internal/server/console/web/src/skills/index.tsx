import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Skills(_: AreaProps) {
	return (
		<Page title="Skills">
			<Empty icon="skill" title="Nothing here yet" />
		</Page>
	);
}
