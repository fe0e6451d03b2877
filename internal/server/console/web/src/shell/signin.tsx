import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { lapsed } from "../api/credentials.ts";
import { messageOf, useAction } from "../api/index.ts";
import { Button, CodeBlock, Notice, TextField } from "../ui/index.ts";
import { signIn } from "./account.ts";
import { useTitle } from "./router.ts";
import { ThemeSwitch } from "./theme-switch.tsx";

/** The frame of what is shown before anyone is signed in. */
export function Gate({ children }: { children: ComponentChildren }) {
	return (
		<main class="gate">
			<div class="gate-column stack">{children}</div>
			<ThemeSwitch />
		</main>
	);
}

export function SignIn() {
	useTitle("Sign in");
	const [key, setKey] = useState("");
	const action = useAction(() => signIn(key.trim()));
	const form = useRef<HTMLFormElement>(null);
	useLayoutEffect(() => form.current?.querySelector("input")?.focus(), []);
	return (
		<Gate>
			<header class="gate-head">
				<img src="/console/icon.svg" alt="" width={44} height={44} />
				<h1>Sign in to Paddock</h1>
				<p class="muted">See and steer agents in their sandboxes.</p>
			</header>
			<form
				ref={form}
				class="card stack"
				onSubmit={(event) => {
					event.preventDefault();
					action.run();
				}}
			>
				{lapsed.value && <Notice>Your sign-in has ended: it has expired, or its key has been revoked. Sign in again to go on.</Notice>}
				<TextField
					label="API key"
					type="password"
					autocomplete="current-password"
					placeholder="pdk_…"
					mono
					required
					value={key}
					onChange={setKey}
					error={action.error ? messageOf(action.error) : undefined}
					hint="It is sent once, and this page does not keep it."
				/>
				<Button type="submit" variant="primary" busy={action.busy}>
					Sign in
				</Button>
			</form>
			<div class="gate-help stack tight small">
				<p class="muted">The server printed your first key when it first started. To make another, run this on its machine:</p>
				<CodeBlock text="paddockd keys create --role admin" />
			</div>
		</Gate>
	);
}
