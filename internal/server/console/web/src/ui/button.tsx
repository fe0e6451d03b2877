import type { ComponentChildren, ComponentProps } from "preact";
import { useEffect, useState } from "preact/hooks";
import { classes } from "./format.ts";
import { Icon, type IconName } from "./icon.tsx";
import { toast } from "./toast.tsx";

interface Look {
	/** A view has at most one that is primary. */
	variant?: "primary" | "danger" | "ghost";
	small?: boolean;
	icon?: IconName;
	/** The name of one that shows only its icon. */
	label?: string;
	class?: string;
	children?: ComponentChildren;
}

const classOf = (look: Look) => classes("button", look.variant, look.small && "small", !look.children && "square", look.class);

/** One that is busy ignores clicks, but keeps the focus. */
export function Button(props: Look & { busy?: boolean } & Omit<ComponentProps<"button">, keyof Look>) {
	const { variant, small, icon, label, busy, children, onClick, ...rest } = props;
	return (
		<button
			type="button"
			aria-label={label}
			title={label}
			{...rest}
			class={classOf(props)}
			aria-disabled={busy || undefined}
			onClick={busy ? (event) => event.preventDefault() : onClick}
		>
			{busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
			{children}
		</button>
	);
}

export function LinkButton(props: Look & { href: string }) {
	return (
		<a href={props.href} class={classOf(props)} aria-label={props.label} title={props.label}>
			{props.icon && <Icon name={props.icon} />}
			{props.children}
		</a>
	);
}

export function CopyButton({ text, label = "Copy", children }: { text: string; label?: string; children?: ComponentChildren }) {
	const [copied, setCopied] = useState(false);
	useEffect(() => {
		const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
		return () => clearTimeout(timer);
	}, [copied]);
	async function copy() {
		try {
			await navigator.clipboard.writeText(text);
			setCopied(true);
		} catch {
			toast("The browser has refused to copy. Select the text, and copy it yourself.", "danger");
		}
	}
	return (
		<Button
			small
			variant={children ? undefined : "ghost"}
			icon={copied ? "check" : "copy"}
			label={children ? undefined : copied ? "Copied" : label}
			onClick={() => void copy()}
		>
			{children}
		</Button>
	);
}
