import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { can, getAll, useAction, useLoad, usePoll } from "../api/index.ts";
import { href, route } from "../shell/router.ts";
import { Button, Card, Checkbox, Empty, ErrorNotice, LinkButton, Load, Notice, Page, SelectField, TextField } from "../ui/index.ts";
import { type Attachment, Attachments, mountPaths } from "./attachments.tsx";
import { ModelHelp } from "./models.tsx";
import { describeNetwork, loadStock, type Stock, starter, starterEnvironment, submitOnEnter, usualModel } from "./start.ts";

/** The text outlasts a visit to another page, such as to make a vault. */
const draftName = "paddock.new-session";
const lastName = (what: string) => `paddock.last-${what}`;

/** What the address asks for, or else what was used last, or else the newest. */
function firstChoice(what: string, among: { id: string }[]): string {
	const wanted = [route.value.query.get(what), localStorage.getItem(lastName(what))];
	return wanted.find((id) => among.some((one) => one.id === id)) ?? among[0]?.id ?? "";
}

/** Dollars as cents, or null for what is no amount. */
function centsOf(dollars: string): string | null {
	const match = /^\$?(\d{0,9})(?:\.(\d{1,2}))?$/.exec(dollars.trim());
	const cents = Number(match?.[1] || 0) * 100 + Number((match?.[2] ?? "").padEnd(2, "0"));
	return cents > 0 ? String(cents) : null;
}

function Vaults({ chosen, choose }: { chosen: string[]; choose(ids: string[]): void }) {
	const vaults = useLoad((signal) => getAll<{ id: string; display_name: string }>("/v1/vaults", {}, signal), []);
	return (
		<fieldset>
			<legend>Vaults</legend>
			<div class="stack tight">
				<div class="sessions-vaults">
					{vaults.data?.map(({ id, display_name }) => (
						<Checkbox
							key={id}
							label={display_name}
							checked={chosen.includes(id)}
							onChange={(on) => choose(on ? [...chosen, id] : chosen.filter((other) => other !== id))}
						/>
					))}
				</div>
				<ErrorNotice error={vaults.error} />
				<p class="field-hint">
					The session can use their credentials without seeing them. They cannot be added later.{" "}
					{vaults.data?.length === 0 && <a href={href("vaults")}>Make a vault</a>}
				</p>
			</div>
		</fieldset>
	);
}

function Form({ models, agents, environments }: Stock) {
	const [message, setMessage] = useState(sessionStorage.getItem(draftName) ?? "");
	const [agent, setAgent] = useState(() => firstChoice("agent", agents));
	const [environment, setEnvironment] = useState(() => firstChoice("environment", environments));
	const [model, setModel] = useState(usualModel(models));
	const [title, setTitle] = useState("");
	const [budget, setBudget] = useState("");
	const [tried, setTried] = useState(false);
	const [vaults, setVaults] = useState<string[]>([]);
	const [files, setFiles] = useState<Attachment[]>([]);
	const [uploading, setUploading] = useState(false);
	const [start] = useState(starter);
	const form = useRef<HTMLFormElement>(null);
	useLayoutEffect(() => form.current?.querySelector("textarea")?.focus(), []);
	useEffect(() => {
		try {
			sessionStorage.setItem(draftName, message);
		} catch {} // one that is too long to keep can still be sent
	}, [message]);

	const amount = centsOf(budget);
	const badBudget = budget.trim() !== "" && !amount;
	const action = useAction(async () => {
		const paths = mountPaths(files);
		const more = {
			vault_ids: vaults,
			resources: files.map(({ id }, i) => ({ type: "file", file_id: id, mount_path: paths[i] })),
			budget: amount && { type: "limit", max_list_cost: { amount, currency: "USD" } },
		};
		await start({ agent, model, environment, message, title, more });
		sessionStorage.removeItem(draftName);
		localStorage.setItem(lastName("agent"), agent);
		localStorage.setItem(lastName("environment"), environment);
	});
	function submit(event: Event) {
		event.preventDefault();
		setTried(true);
		if (badBudget) form.current?.querySelector<HTMLElement>("[inputmode=decimal]")?.focus();
		else if (!uploading) action.run();
	}

	const asked = (what: string, among: { id: string }[]) => {
		const id = route.value.query.get(what);
		return (
			id &&
			!among.some((one) => one.id === id) && <Notice tone="warn">The {what} in the address is archived or gone. Choose another.</Notice>
		);
	};
	const options = (all: { id: string; name: string }[], fresh: string) =>
		all.length ? all.map(({ id, name }) => ({ value: id, label: name })) : [{ value: "", label: fresh }];
	const picked = agents.find(({ id }) => id === agent);
	return (
		<form ref={form} class="stack" onKeyDown={submitOnEnter} onSubmit={submit}>
			{asked("agent", agents)}
			{asked("environment", environments)}
			<Card>
				<TextField
					label="What should the agent do?"
					rows={4}
					value={message}
					onChange={setMessage}
					hint="Without a message, the session waits for one."
				/>
				<div class="columns">
					<SelectField
						label="Agent"
						value={agent}
						onChange={setAgent}
						options={options(agents, "A new assistant")}
						hint={picked ? `${picked.model.id}, version ${picked.version}` : "It can edit files and run commands."}
					/>
					<SelectField
						label="Environment"
						value={environment}
						onChange={setEnvironment}
						options={options(environments, "A new starter")}
						hint={describeNetwork(environments.find(({ id }) => id === environment) ?? starterEnvironment)}
					/>
					{!picked && (
						<SelectField label="Model" value={model} onChange={setModel} options={models.map(({ id }) => ({ value: id, label: id }))} />
					)}
				</div>
			</Card>
			<Card>
				<div class="columns">
					<TextField
						label="Title"
						optional
						maxLength={500}
						value={title}
						onChange={setTitle}
						hint="The default is the message's first line."
					/>
					<TextField
						label="Budget in US dollars"
						optional
						inputMode="decimal"
						placeholder="No limit"
						value={budget}
						onChange={setBudget}
						hint="The session pauses once it has cost this much."
						error={tried && badBudget ? "Give an amount of at least a cent, such as 5 or 0.50." : undefined}
					/>
				</div>
				<Attachments files={files} change={setFiles} onBusy={setUploading} />
				<Vaults chosen={vaults} choose={setVaults} />
			</Card>
			<div class="sessions-submit">
				<ErrorNotice error={action.error} />
				<LinkButton href={href("sessions")}>Cancel</LinkButton>
				<Button type="submit" variant="primary" icon="play" busy={action.busy || uploading}>
					Start the session
				</Button>
			</div>
		</form>
	);
}

export function NewSession() {
	const stock = useLoad(loadStock, []);
	const ready = Boolean(stock.data?.models.length || stock.data?.agents.length);
	usePoll({ ...stock, loading: stock.loading || ready }, 2000);
	return (
		<Page title="New session" back={{ href: href("sessions"), label: "Sessions" }} narrow>
			{can("member") ? (
				<Load from={stock}>
					{(all) =>
						ready ? (
							<Form {...all} />
						) : (
							<Card title="Connect a model first">
								<ModelHelp />
							</Card>
						)
					}
				</Load>
			) : (
				<Empty icon="key" title="This key can only read">
					To start a session, sign in with a member's key. An admin can make one.
				</Empty>
			)}
		</Page>
	);
}
