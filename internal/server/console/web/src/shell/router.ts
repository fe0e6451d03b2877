import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { type Query, withQuery } from "../api/client.ts";

const base = "/console";

/** What an area gets: the parts of the path after its own, decoded. */
export interface AreaProps {
	rest: string[];
}

function decode(part: string): string {
	try {
		return decodeURIComponent(part);
	} catch {
		return part;
	}
}

const read = () => ({
	parts: location.pathname.slice(base.length).split("/").filter(Boolean).map(decode),
	query: new URLSearchParams(location.search),
});

export const route = signal(read());

/** The address of a page: href("agents", id). A plain link to it does not load the page again. */
export const href = (...parts: (string | number)[]): string => [base, ...parts.map(encodeURIComponent)].join("/");

export function navigate(address: string, { replace = false } = {}): void {
	history[replace ? "replaceState" : "pushState"](null, "", address);
	route.value = read();
}

/** Changes some of the address's parameters, without a step in the history. */
export function setQuery(changes: Query): void {
	navigate(withQuery(location.pathname, { ...Object.fromEntries(route.value.query), ...changes }), { replace: true });
}

export const pageTitle = signal("");

/** Names the browser's tab. Page does so itself. */
export function useTitle(title: string): void {
	useEffect(() => {
		pageTitle.value = title;
	}, [title]);
}

addEventListener("popstate", () => {
	route.value = read();
});

addEventListener("click", (event) => {
	const link = event.target instanceof Element ? event.target.closest("a") : null;
	if (!link || event.defaultPrevented || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
	if (link.target || link.hash || link.origin !== location.origin || !`${link.pathname}/`.startsWith(`${base}/`)) return;
	event.preventDefault();
	navigate(link.pathname + link.search, { replace: link.href === location.href });
});
