import {
	createBashToolDefinition,
	createEditToolDefinition,
	createFindToolDefinition,
	createGrepToolDefinition,
	createLsToolDefinition,
	createReadToolDefinition,
	createWriteToolDefinition,
	type ExtensionAPI,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type Static, type TSchema, Type } from "typebox";
import { fromUser } from "../paths.ts";
import type { Sandbox } from "../sandbox.ts";
import type { Session } from "../session.ts";
import { sandboxedBash } from "./bash.ts";
import { editOperations, offHost, readOperations, writeOperations } from "./files.ts";
import { approveHostCommand } from "./host.ts";
import { find, grep, ls } from "./search.ts";
import { registerUserBash } from "./user-bash.ts";

type Execute<Params extends TSchema, Details> = ToolDefinition<Params, Details>["execute"];

/** Takes the place of pi's seven tools. Each keeps its parameters and its rendering. */
export function registerTools(pi: ExtensionAPI, session: Session): void {
	const cwd = process.cwd(); // only a fallback: each call brings the session's

	/** onHost is used only while the user has the sandbox off. */
	function replace<Params extends TSchema, Details, State>(
		tool: ToolDefinition<Params, Details, State>,
		inside: (box: Sandbox, input: Static<Params>, signal: AbortSignal | undefined) => Execute<Params, Details>,
		onHost: () => Execute<Params, Details> = () => tool.execute,
	): void {
		pi.registerTool({
			...tool,
			// The user's choice among pi's tools holds, and registering one must not turn it on.
			defaultActive: false,
			async execute(id, input, signal, onUpdate, ctx) {
				const execute = (await session.state()).kind === "off" ? onHost() : inside(await session.box(), input, signal);
				return execute(id, input, signal, onUpdate, ctx);
			},
		});
	}

	const reader = () => ({ autoResizeImages: pi.getSettings().images?.autoResize });
	replace(
		createReadToolDefinition(cwd),
		(box, { path }, signal) => offHost(box, createReadToolDefinition(cwd, { ...reader(), operations: readOperations(box, path, signal) })),
		() => createReadToolDefinition(cwd, reader()).execute,
	);
	replace(createWriteToolDefinition(cwd), (box, { path }) =>
		offHost(box, createWriteToolDefinition(cwd, { operations: writeOperations(box, path) })),
	);

	const edit = createEditToolDefinition(cwd);
	const { renderCall } = edit;
	if (renderCall) {
		// With complete arguments pi draws a preview from the host's file. The result's diff takes its place.
		edit.renderCall = (args, theme, context) =>
			renderCall(args, theme, session.shown.kind === "off" ? context : { ...context, argsComplete: false });
	}
	replace(edit, (box, { path }, signal) => offHost(box, createEditToolDefinition(cwd, { operations: editOperations(box, path, signal) })));

	replace(createGrepToolDefinition(cwd), (box, input, signal) => () => grep(box, input, signal));
	replace(createFindToolDefinition(cwd), (box, input, signal) => () => find(box, input, signal));
	replace(createLsToolDefinition(cwd), (box, input, signal) => () => ls(box, input, signal));

	const bash = createBashToolDefinition(cwd, { exposeSessionEnvironment: false });
	const parameters = Type.Object({
		...bash.parameters.properties,
		run_on_host: Type.Optional(
			Type.Boolean({ description: "Ask the user to run this one command outside the sandbox. Only for what cannot be done inside it." }),
		),
	});
	const hostBash = () => {
		const { shellCommandPrefix: commandPrefix, shellPath } = pi.getSettings();
		return createBashToolDefinition(cwd, { commandPrefix, shellPath: shellPath && fromUser(shellPath, cwd) }).execute;
	};
	replace(
		{ ...bash, parameters, prepareArguments: undefined },
		(box, { command, run_on_host }, signal) => {
			if (!run_on_host) return sandboxedBash(box, pi.getSettings().shellCommandPrefix);
			return async (id, { timeout }, ...rest) => {
				await approveHostCommand(session, box, command, signal);
				return hostBash()(id, { command, timeout }, ...rest);
			};
		},
		hostBash,
	);
	registerUserBash(pi, session);
}
