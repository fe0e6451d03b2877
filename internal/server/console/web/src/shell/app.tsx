import "./shell.css";
import "./theme.ts";
import { useEffect, useState } from "preact/hooks";
import { type ApiKey, can, get, me, useAction } from "../api/index.ts";
import { SessionPage } from "../session/index.tsx";
import { Button, Empty, ErrorNotice, Icon, Page, TextField, Toasts } from "../ui/index.ts";
import { areas } from "./areas.ts";
import { href, route } from "./router.ts";

function View() {
	const [first = "sessions", ...rest] = route.value.parts;
	const [id, ...inside] = rest;
	if (first === "sessions" && id && id !== "new") return <SessionPage key={id} id={id} rest={inside} />;
	const area = areas.find(({ path }) => path === first);
	if (area) return <area.view rest={rest} />;
	return (
		<Page title="Not found">
			<Empty title="There is no such page" />
		</Page>
	);
}

export function App() {
	const [key, setKey] = useState("");
	const signIn = useAction(async () => {
		if (key) localStorage.setItem("paddock.key", key);
		if (localStorage.getItem("paddock.key")) me.value = await get<ApiKey>("/v1/paddock/me");
	});
	useEffect(() => signIn.run(), []);
	if (!me.value) {
		return (
			<main class="page narrow">
				<TextField label="API key" type="password" value={key} onChange={setKey} />
				<ErrorNotice error={signIn.error} />
				<Button onClick={() => signIn.run()}>Sign in</Button>
			</main>
		);
	}
	return (
		<div class="shell">
			<aside class="sidebar">
				<a class="brand" href={href()}>
					<img src="/console/icon.svg" alt="" width={24} height={24} />
					Paddock
				</a>
				<nav class="menu" aria-label="Main">
					{areas
						.filter((area) => !area.admin || can("admin"))
						.map((area) => (
							<a
								key={area.path}
								href={href(area.path)}
								aria-current={area.path === (route.value.parts[0] ?? "sessions") ? "page" : undefined}
							>
								<Icon name={area.icon} />
								{area.label}
							</a>
						))}
				</nav>
			</aside>
			<main id="main" tabIndex={-1}>
				<View />
			</main>
			<Toasts />
		</div>
	);
}
