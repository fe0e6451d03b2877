import { useEffect, useState } from "preact/hooks";
import { me, useAction } from "../api/index.ts";
import { Button, classes, Icon } from "../ui/index.ts";
import { signOut } from "./account.ts";
import { openAreas } from "./areas.ts";
import { href, route } from "./router.ts";
import { helping } from "./shortcuts.tsx";
import { ThemeSwitch } from "./theme-switch.tsx";
import { unreachable, waiting } from "./waiting.ts";

function WaitingCount() {
	const count = waiting.value.length;
	if (count === 0) return null;
	return (
		<span class="count tone-warn" title="Sessions that wait for an answer">
			{count}
			<span class="sr-only"> waiting</span>
		</span>
	);
}

function Account() {
	const leave = useAction(signOut);
	const key = me.value;
	if (!key) return null;
	return (
		<div class="account">
			<span class="account-mark" aria-hidden="true">
				{key.workspace[0]}
			</span>
			<div title={`The key ${key.name || key.hint}, in the workspace ${key.workspace}`}>
				<strong class="truncate">{key.workspace}</strong>
				<span class="truncate muted">{[key.role, key.name].filter(Boolean).join(" · ")}</span>
			</div>
			<Button variant="ghost" small icon="sign-out" label="Sign out" busy={leave.busy} onClick={() => leave.run()} />
		</div>
	);
}

/** On a phone it is a bar, whose button unfolds the rest. */
export function Sidebar() {
	const [unfolded, setUnfolded] = useState(false);
	const here = route.value;
	useEffect(() => setUnfolded(false), [here]);
	const help = () => {
		helping.value = true;
	};
	return (
		<header class={classes("sidebar", unfolded && "unfolded")}>
			<div class="sidebar-bar">
				<a class="brand" href={href("sessions")}>
					<img src="/console/icon.svg" alt="" width={24} height={24} />
					Paddock
					<WaitingCount />
				</a>
				<div class="connection" role="status">
					{unreachable.value && (
						<span class="badge tone-danger" title="The server does not answer. The console goes on trying.">
							<span class="dot pulse" />
							Offline
						</span>
					)}
				</div>
				<Button
					variant="ghost"
					icon={unfolded ? "close" : "menu"}
					label="Menu"
					aria-expanded={unfolded}
					onClick={() => setUnfolded(!unfolded)}
				/>
			</div>
			<div class="sidebar-panel">
				<nav class="menu" aria-label="Main">
					{openAreas().map((area) => (
						<a key={area.path} href={href(area.path)} aria-current={area.path === (here.parts[0] ?? "sessions") ? "page" : undefined}>
							<Icon name={area.icon} />
							{area.label}
							{area.path === "sessions" && <WaitingCount />}
						</a>
					))}
				</nav>
				<div class="sidebar-tools">
					<ThemeSwitch />
					<Button variant="ghost" small icon="keyboard" label="Keyboard shortcuts" onClick={help} />
				</div>
				<Account />
			</div>
		</header>
	);
}
