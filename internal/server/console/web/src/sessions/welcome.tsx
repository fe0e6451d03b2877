import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { me, useAction, useLoad, usePoll } from "../api/index.ts";
import { href } from "../shell/router.ts";
import { Button, ErrorNotice, Icon, Load, Page, plural, SelectField, TextField } from "../ui/index.ts";
import { ModelHelp } from "./models.tsx";
import { describeNetwork, loadStock, type Stock, starter, starterAgent, starterEnvironment, submitOnEnter, usualModel } from "./start.ts";

const ideas = [
	["Look around", "Look around your sandbox. What is installed, where can you write, and which hosts can you reach?"],
	["Write and test code", "Write a Python script that finds duplicate files in a directory. Add tests, and run them."],
	["Make a file for me", "Draw the first 500 primes as a spiral, in an SVG file. Save it in /mnt/session/outputs."],
] as const;

function Step(props: { number: number; title: string; state: "done" | "current" | "ahead"; children: ComponentChildren }) {
	return (
		<li class={`welcome-step ${props.state}`} aria-current={props.state === "current" ? "step" : undefined}>
			<span class="welcome-mark" aria-hidden="true">
				{props.state === "done" ? <Icon name="check" /> : props.number}
			</span>
			<h2>
				{props.title}
				{props.state === "done" && <span class="sr-only"> (done)</span>}
			</h2>
			<div class={props.state === "current" ? "card" : "muted"}>{props.children}</div>
		</li>
	);
}

function FirstTask({ models, agents, environments }: Stock) {
	const [message, setMessage] = useState("");
	const [model, setModel] = useState(usualModel(models));
	const [start] = useState(starter);
	// A workspace whose sessions have all been deleted has these already.
	const agent = agents.find((one) => one.name === starterAgent(model).name && one.model.id === model);
	const environment = environments.find(({ name }) => name === starterEnvironment.name);
	const action = useAction(() => start({ agent: agent?.id ?? "", environment: environment?.id ?? "", model, message }));
	return (
		<form
			class="stack"
			onKeyDown={submitOnEnter}
			onSubmit={(event) => {
				event.preventDefault();
				action.run();
			}}
		>
			<div class="stack tight">
				<TextField label="What should the agent do?" rows={3} required value={message} onChange={setMessage} />
				<div class="row">
					{ideas.map(([label, text]) => (
						<Button key={label} small onClick={() => setMessage(text)}>
							{label}
						</Button>
					))}
				</div>
			</div>
			<div class="welcome-start">
				<SelectField label="Model" value={model} onChange={setModel} options={models.map(({ id }) => ({ value: id, label: id }))} />
				<Button type="submit" variant="primary" icon="play" busy={action.busy}>
					Start the session
				</Button>
			</div>
			<ErrorNotice error={action.error} />
			<p class="muted small">
				The agent can edit files and run commands in its sandbox. {describeNetwork(environment ?? starterEnvironment)} You can also{" "}
				<a href={href("sessions", "new")}>choose everything yourself</a>.
			</p>
		</form>
	);
}

/** The first visit, which a workspace has until its first session. */
export function Welcome() {
	const stock = useLoad(loadStock, []);
	usePoll(stock, stock.data?.models.length ? 60_000 : 2000);
	return (
		<Page title="Welcome to Paddock" description="Three steps lead to an agent at work in a sandbox of its own." narrow>
			<Load from={stock}>
				{({ models, ...rest }) => (
					<ol class="welcome">
						<Step number={1} title="Sign in" state="done">
							You are in the workspace {me.value?.workspace}, with the role {me.value?.role}.
						</Step>
						<Step number={2} title="Connect a model" state={models.length ? "done" : "current"}>
							{models.length ? `The server can use ${plural(models.length, "model")}. Their keys never enter a sandbox.` : <ModelHelp />}
						</Step>
						<Step number={3} title="Start a session" state={models.length ? "current" : "ahead"}>
							{models.length ? <FirstTask models={models} {...rest} /> : "Give an agent a task, and watch it work."}
						</Step>
					</ol>
				)}
			</Load>
		</Page>
	);
}
