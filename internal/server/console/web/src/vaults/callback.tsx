// Where a provider sends the browser back. The cookie does not come with that redirect, but it does with this page's request.
import { useEffect, useState } from "preact/hooks";
import { ApiError, messageOf, post, useAction } from "../api/index.ts";
import { href, navigate } from "../shell/router.ts";
import { Button, Empty, LinkButton, Loading, Page, toast, Visible } from "../ui/index.ts";
import { forget, recall } from "./begun.ts";
import { type Credential, credentialHref, sentence, splitRefusal } from "./model.ts";

// The code leaves the address, and so the history, at once: also if the person must first sign in.
let arrived: URLSearchParams | undefined;
if (location.pathname === href("vaults", "callback")) {
	arrived = new URLSearchParams(location.search);
	navigate(location.pathname, { replace: true });
}

const fields = ["state", "code", "iss", "error", "error_description"];

export function Callback() {
	const [answer] = useState(arrived);
	const state = answer?.get("state") ?? "";
	const [begun] = useState(() => recall(state));
	const [attempt] = useState(() => crypto.randomUUID());
	const finish = useAction(async () => {
		// RFC 6749 forbids a repeated parameter, of which a provider and we might each read another.
		if (fields.some((name) => (answer?.getAll(name).length ?? 0) > 1)) throw new Error("The provider's answer is malformed.");
		const body = Object.fromEntries(fields.map((name) => [name, answer?.get(name) ?? undefined]));
		const done = () => {
			arrived = undefined;
			forget(state);
		};
		try {
			const credential = await post<Credential>("/v1/paddock/oauth_flows/finish", body, { headers: { "Idempotency-Key": attempt } });
			done();
			toast("Connected. The tokens are in the vault.");
			if (location.pathname === href("vaults", "callback")) navigate(credentialHref(credential), { replace: true });
		} catch (error) {
			if (!mayPass(error)) done();
			throw error;
		}
	});
	useEffect(() => {
		if (begun) finish.run();
	}, []);

	const back = (
		<LinkButton href={begun?.from ?? href("vaults")} icon="arrow-left">
			{begun ? "Back to the vault" : "Go to the vaults"}
		</LinkButton>
	);
	const retry = mayPass(finish.error) && (
		<Button variant="primary" icon="refresh" onClick={() => finish.run()}>
			Try again
		</Button>
	);
	const { field, text } = splitRefusal(messageOf(finish.error));
	return (
		<Page title="Connect an MCP server" narrow>
			{!begun ? (
				<Empty icon="shield" title="No sign-in is waiting in this browser" action={back}>
					It is over already, or began somewhere else, so nothing was stored now. If someone sent you the link, remove Paddock's access at
					the provider.
				</Empty>
			) : finish.error ? (
				<div role="alert" class="vaults-address">
					<Empty
						icon={field === "error" ? "ban" : "alert"}
						title={field === "error" ? "Access was not given" : "The server is not connected"}
						action={[back, retry]}
					>
						<Visible text={field ? sentence(text) : text} />
					</Empty>
				</div>
			) : (
				<Loading label="Getting the tokens" />
			)}
		</Page>
	);
}

/** These come before the server has used the flow up. After a 401 the person signs in, and it goes on. */
const mayPass = (error: unknown): boolean => error instanceof ApiError && [0, 401, 429, 502, 503, 504].includes(error.status);
