import "./forms.css";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { can, download, messageOf, type Role, useAction } from "../api/index.ts";
import { route, setQuery } from "../shell/router.ts";
import { Button, Card, Checkbox, CodeBlock, Empty, type IconName, Page, toast } from "../ui/index.ts";

/** Shows a page only to a key that may use it. */
export function Needs({ least, title, children }: { least: Role; title: string; children: ComponentChildren }) {
	if (can(least)) return <>{children}</>;
	return (
		<Page title={title}>
			<Empty icon="key" title={`This needs ${least === "member" ? "a member" : `an ${least}`}'s key`}>
				{least === "operator"
					? "Only paddockd keys create --role operator makes one."
					: "Ask an admin of this workspace for one, and sign in with it."}
			</Empty>
		</Page>
	);
}

export const showsArchived = () => route.value.query.has("archived");

export function ArchivedSwitch() {
	return <Checkbox label="Show archived" checked={showsArchived()} onChange={(on) => setQuery({ archived: on ? "1" : null })} />;
}

/** A name with a line about it, for a table's first cell. */
export function Named({ name, about, badge }: { name: ComponentChildren; about?: string | null; badge?: ComponentChildren }) {
	return (
		<span class="forms-named">
			<span class="row">
				<span>{name}</span>
				{badge}
			</span>
			{about && <span class="muted small">{about}</span>}
		</span>
	);
}

export function DownloadButton({ address, filename, label }: { address: string; filename: string; label: string }) {
	const action = useAction(() => download(address, filename).catch((error) => toast(messageOf(error), "danger")));
	return <Button small variant="ghost" icon="download" label={label} busy={action.busy} onClick={() => action.run()} />;
}

interface PickProps {
	icon: IconName;
	primary?: boolean;
	folder?: boolean;
	multiple?: boolean;
	accept?: string;
	onPick(files: File[]): void;
	children: string;
}

export function PickButton({ icon, primary, folder, onPick, children, ...rest }: PickProps) {
	const input = useRef<HTMLInputElement>(null);
	const open = () => {
		if (!input.current) return;
		input.current.webkitdirectory = folder === true;
		input.current.click();
	};
	return (
		<>
			<Button icon={icon} variant={primary ? "primary" : undefined} onClick={open}>
				{children}
			</Button>
			<input
				ref={input}
				type="file"
				hidden
				{...rest}
				onChange={({ currentTarget }) => {
					onPick([...(currentTarget.files ?? [])]);
					currentTarget.value = ""; // so that the same file can be picked again
				}}
			/>
		</>
	);
}

/** A new key. It is not in a dialog, which a slip of Escape would close for good. */
export function ShownOnce({
	title,
	secret,
	onDone,
	children,
}: {
	title: string;
	secret: string;
	onDone(): void;
	children?: ComponentChildren;
}) {
	const shown = useRef<HTMLDivElement>(null);
	useEffect(() => {
		shown.current?.focus();
		const ask = (event: Event) => event.preventDefault();
		addEventListener("beforeunload", ask);
		return () => removeEventListener("beforeunload", ask);
	}, [secret]);
	return (
		<div class="forms-once" ref={shown} tabIndex={-1}>
			<Card title={title}>
				<p>Copy the key now. The server keeps only its hash, so it cannot be shown again.</p>
				<CodeBlock text={secret} />
				{children}
				<div class="row">
					<Button icon="check" onClick={onDone}>
						I have copied it
					</Button>
				</div>
			</Card>
		</div>
	);
}

export function NoSuchPage() {
	return (
		<Page title="Not found">
			<Empty icon="search" title="There is no such page">
				Check the address, or choose from the menu.
			</Empty>
		</Page>
	);
}
