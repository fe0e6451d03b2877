import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useTitle } from "../shell/router.ts";
import { CopyButton } from "./button.tsx";
import { classes } from "./format.ts";
import { Icon } from "./icon.tsx";

interface PageProps {
	title: string;
	/** Beside the title. */
	badge?: ComponentChildren;
	/** Under it. */
	description?: ComponentChildren;
	back?: { href: string; label: string };
	actions?: ComponentChildren;
	/** For a form. */
	narrow?: boolean;
	children?: ComponentChildren;
}

/** The frame of a page that scrolls as a whole. */
export function Page({ title, badge, description, back, actions, narrow, children }: PageProps) {
	useTitle(title);
	return (
		<div class={classes("page", narrow && "narrow")}>
			<header class="page-head">
				{back && (
					<a class="page-back" href={back.href}>
						<Icon name="chevron-left" size={14} />
						{back.label}
					</a>
				)}
				<div class="page-title">
					<div class="row">
						<h1>{title}</h1>
						{badge}
					</div>
					{description && <div class="muted">{description}</div>}
				</div>
				{actions && <div class="row">{actions}</div>}
			</header>
			{children}
		</div>
	);
}

export function Card(props: { title?: string; actions?: ComponentChildren; children: ComponentChildren }) {
	return (
		<section class="card stack">
			{props.title && (
				<div class="row spread">
					<h2>{props.title}</h2>
					{props.actions && <div class="row">{props.actions}</div>}
				</div>
			)}
			{props.children}
		</section>
	);
}

/** Names and values. One without a value is left out. */
export function Facts({ items }: { items: [name: string, value: ComponentChildren][] }) {
	return (
		<dl class="facts">
			{items
				.filter(([, value]) => value || value === 0)
				.map(([name, value]) => (
					<div key={name}>
						<dt>{name}</dt>
						<dd>{value}</dd>
					</div>
				))}
		</dl>
	);
}

export interface Tab {
	label: string;
	href: string;
	current: boolean;
	count?: number;
}

/** Each tab has an address. */
export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
	const strip = useRef<HTMLElement>(null);
	// On a phone the current one may lie beyond the edge.
	useLayoutEffect(() => {
		const nav = strip.current;
		if (!nav) return;
		const sizes = new ResizeObserver(() => {
			const [tab, view] = [nav.querySelector("[aria-current]")?.getBoundingClientRect(), nav.getBoundingClientRect()];
			if (tab) nav.scrollLeft += (tab.left + tab.right - view.left - view.right) / 2;
		});
		sizes.observe(nav);
		return () => sizes.disconnect();
	}, [tabs.find((tab) => tab.current)?.href]);
	return (
		<nav ref={strip} class="tabs" aria-label={label}>
			{tabs.map((tab) => (
				<a key={tab.href} href={tab.href} aria-current={tab.current ? "page" : undefined}>
					{tab.label}
					{tab.count ? <span class="count">{tab.count}</span> : null}
				</a>
			))}
		</nav>
	);
}

export function Id({ value }: { value: string }) {
	return (
		<span class="id">
			<span class="mono truncate">{value}</span>
			<CopyButton text={value} label="Copy the ID" />
		</span>
	);
}

export function CodeBlock({ text }: { text: string }) {
	return (
		<div class="code-block">
			<pre>{text}</pre>
			<CopyButton text={text} />
		</div>
	);
}
