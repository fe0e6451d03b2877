import type { AreaProps } from "../shell/router.ts";
import { Empty, Page } from "../ui/index.ts";

export function SessionPage({ id }: AreaProps & { id: string }) {
	return (
		<Page title={id}>
			<Empty icon="session" title="Nothing here yet" />
		</Page>
	);
}
