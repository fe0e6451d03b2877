import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { can } from "../api/index.ts";
import { Checkbox, Dialog } from "../ui/index.ts";
import { openAreas } from "./areas.ts";
import { href, navigate, route } from "./router.ts";
import { isDark, setTheme } from "./theme.ts";
import { waiting } from "./waiting.ts";

export const helping = signal(false);

/** Keys without a modifier get in the way of speech input, so they can be turned off. */
const offName = "paddock.setting.no-shortcuts";
const off = signal(localStorage.getItem(offName) !== null);

interface Shortcut {
	keys: string;
	does: string;
	run(): void;
}

function moveRow(by: number) {
	const rows = [...document.querySelectorAll<HTMLElement>("main .row-link")];
	const at = rows.findIndex((row) => row.closest("tr, li")?.contains(document.activeElement));
	rows[Math.max(0, Math.min(rows.length - 1, at + by))]?.focus();
}

function nextWaiting() {
	const all = waiting.value;
	const next = all[(all.findIndex((one) => one.session_id === route.value.parts[1]) + 1) % all.length];
	if (next) navigate(href("sessions", next.session_id));
}

function showHelp() {
	helping.value = true;
}

const actions = (): Shortcut[] => [
	...(can("member") ? [{ keys: "n", does: "New session", run: () => navigate(href("sessions", "new")) }] : []),
	{ keys: "w", does: "Next session that waits", run: nextWaiting },
	{ keys: "j", does: "Next row", run: () => moveRow(1) },
	{ keys: "k", does: "Previous row", run: () => moveRow(-1) },
	{ keys: "t", does: "Light or dark", run: () => setTheme(isDark() ? "light" : "dark") },
	{ keys: "?", does: "This list", run: showHelp },
];

const places = (): Shortcut[] =>
	openAreas().map((area) => ({ keys: `g ${area.key}`, does: area.label, run: () => navigate(href(area.path)) }));

function listen(): () => void {
	let goingSince = Number.NEGATIVE_INFINITY;
	function pressed(event: KeyboardEvent) {
		const typing = event.target instanceof Element && event.target.matches("input:not([type=radio], [type=checkbox]), textarea, select");
		if (off.value || typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
		if (document.querySelector("dialog[open]")) return;
		const keys = event.timeStamp - goingSince < 3000 ? `g ${event.key}` : event.key;
		goingSince = keys === "g" ? event.timeStamp : Number.NEGATIVE_INFINITY;
		const shortcut = [...actions(), ...places()].find((one) => one.keys === keys);
		if (!shortcut) return;
		event.preventDefault();
		shortcut.run();
	}
	addEventListener("keydown", pressed);
	return () => removeEventListener("keydown", pressed);
}

function Group({ title, shortcuts }: { title: string; shortcuts: Omit<Shortcut, "run">[] }) {
	return (
		<div class="stack tight">
			<h3>{title}</h3>
			<dl class="shortcuts">
				{shortcuts.map(({ keys, does }) => (
					<div key={keys}>
						<dt>{does}</dt>
						<dd>
							{keys.split(" ").map((key) => (
								<kbd key={key}>{key}</kbd>
							))}
						</dd>
					</div>
				))}
			</dl>
		</div>
	);
}

export function Shortcuts() {
	useEffect(listen, []);
	if (!helping.value) return null;
	const close = () => {
		helping.value = false;
	};
	const turn = (on: boolean) => {
		off.value = !on;
		if (on) localStorage.removeItem(offName);
		else localStorage.setItem(offName, "");
	};
	return (
		<Dialog title="Keyboard shortcuts" wide onClose={close}>
			<div class="columns shortcut-groups">
				<Group title="Anywhere" shortcuts={actions()} />
				<Group title="Go to" shortcuts={places()} />
			</div>
			<Checkbox label="Use these shortcuts" hint="They rest while you type in a field." checked={!off.value} onChange={turn} />
		</Dialog>
	);
}
