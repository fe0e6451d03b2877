import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function Vaults(_: AreaProps) {
	return (
		<Page title="Vaults">
			<Empty icon="vault" title="Nothing here yet" />
		</Page>
	);
}
