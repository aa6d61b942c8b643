// The part of pi-graph that lives in Pi. It registers names, passes each use of
// them to the pi-graph program, and draws what comes back. The rules are all
// there, in cmd/internal/bridge. Loading this file starts no process.

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Bridge, Request, Result } from "./bridge.ts";
import { drawMessage, drawTool, isOffScreen, type Line } from "./cards.ts";

type Tool = Pick<ToolDefinition, "name" | "label" | "description" | "parameters">;

const NAME = "pi-graph";
const LINK = "pi-graph-link";
const WORKFLOW = "langgraph_orchestrate";
const home = dirname(fileURLToPath(import.meta.url));
const skill = join(home, "skills", NAME, "SKILL.md");

/** Returns the last messages that the model can see, without the results of tools. */
function recent(ctx: ExtensionContext): { role: string; content: unknown }[] {
	const said = ctx.sessionManager.buildContextEntries().flatMap((e): { role: string; content: unknown }[] => {
		if (e.type === "compaction") return [{ role: "summary", content: e.summary }];
		if (e.type === "custom_message" && e.customType === NAME) return [{ role: NAME, content: e.content }];
		if (e.type !== "message" || (e.message.role !== "user" && e.message.role !== "assistant")) return [];
		return [{ role: e.message.role, content: e.message.content }];
	});
	return said.slice(-60);
}

export default function (pi: ExtensionAPI): void {
	if (process.env.PI_GRAPH_AGENT) return; // an agent of a graph starts no graphs

	let bridge: Promise<Bridge> | undefined;
	let current: ExtensionContext;
	const heard = { startedAt: Date.now(), userAt: 0 };
	let hasWorkflow = false;
	let isLeaving = false;
	let hasQuit = false;
	let refusedEntry: string | undefined;

	/** Returns the links to checkpoints on the branch that ends at an entry, oldest first. */
	function links(ctx: ExtensionContext, entryId?: string): unknown[] {
		const branch = ctx.sessionManager.getBranch(entryId);
		return branch.flatMap((e) => (e.type === "custom" && e.customType === LINK ? [e.data ?? null] : []));
	}

	function addLink(ctx: ExtensionContext, label: string, data: unknown): void {
		pi.appendEntry(LINK, data);
		pi.setLabel(ctx.sessionManager.getLeafId() as string, label);
	}

	/** Carries out a request. The bridge is loaded by the first. */
	async function call(...args: Parameters<Bridge["call"]>): Promise<Result> {
		const session = { home, heard, links, addLink, show, notify, isLeaving: () => isLeaving };
		bridge ??= import("./bridge.ts").then(({ Bridge }) => new Bridge(pi, session, current));
		return (await bridge).call(...args);
	}

	/** Adds a result to the conversation. */
	function show(ctx: ExtensionContext, { text, details, card, isError, usage, wake, exitCode }: Result): void {
		const provider = ctx.model?.provider ?? "";
		if (usage) pi.appendUsage({ kind: NAME, provider, model: ctx.model?.id ?? "", usage });
		if (exitCode && !ctx.hasUI) process.exitCode = exitCode;
		if (!text) return;
		const message = { customType: NAME, content: text, display: true, details: { ...details, card, isError } };
		pi.sendMessage(message, { triggerTurn: !!wake });
		if (hasQuit) console.log([card?.title ?? card?.notes ?? text, card?.next ?? ""].join("\n").trim());
	}

	function notify(ctx: ExtensionContext, text: string): void {
		if (hasQuit) console.log(text);
		else ctx.ui.notify(text, "info");
	}

	/** Carries out what the user typed. */
	async function obey(ctx: ExtensionContext, request: Request): Promise<Result> {
		const result = await call(ctx, request, { escapable: true, onResult: (first) => show(ctx, first) });
		if (ctx.mode === "tui" && result.text && !ctx.isIdle()) {
			// Pi holds the message back until the model's turn is over.
			ctx.ui.notify(result.text.split("\n", 1)[0], result.isError ? "error" : "info");
		}
		if (ctx.mode === "print" && result.text) {
			// In this mode Pi sends what extensions write to stdout to stderr, by covering up the stream's own write.
			const stream = result.isError && !result.card ? process.stderr : process.stdout;
			Object.getPrototypeOf(stream).write.call(stream, `${result.text}\n`);
		}
		return result;
	}

	/** Asks what is to become of the session's live runs. Those that are left are stopped when it shuts down. */
	async function leave(ctx: ExtensionContext, kind: "leave" | "quit"): Promise<{ cancel: boolean }> {
		if (!ctx.hasUI || !(await bridge)?.live().length) return { cancel: false };
		isLeaving = true;
		const { text, isError, stay } = await call(ctx, { kind }).finally(() => (isLeaving = false));
		if (isError) show(ctx, { text, isError });
		return { cancel: !!stay };
	}

	/** Checks the link nearest to an entry that the user moves to. They can insist, by trying again. */
	async function visit(ctx: ExtensionContext, entryId: string): Promise<{ cancel: boolean }> {
		if (entryId === refusedEntry || links(ctx, entryId).length === 0) return { cancel: false };
		const { text, isError } = await call(ctx, { kind: "visit", entryId });
		refusedEntry = isError ? entryId : undefined;
		if (isError) ctx.ui.notify(`${text}\nChoose it again to go there all the same.`, "error");
		else ctx.ui.notify(text, "info");
		return { cancel: !!isError };
	}

	function registerTool(tool: Tool): void {
		pi.registerTool({
			...tool,
			...drawTool(tool.label),
			description: tool.description.replace("{skill}", () => skill),
			async execute(_id, args, signal, onUpdate, ctx) {
				const content = (text: string) => [{ type: "text" as const, text }];
				const onBoard = (board: Line[]) => {
					const text = board.map((line) => line.text).join("\n");
					onUpdate?.({ content: content(text), details: { status: "running", board } });
				};
				const request = { kind: tool.name, args };
				const { text, details, card, isError, usage } = await call(ctx, request, { signal, onBoard });
				return { content: content(text), details: { ...details, card }, isError, usage };
			},
		});
	}

	function registerCommand(): void {
		pi.registerCommand(NAME, {
			description: "Run graphs of agents, and watch, steer, answer, cancel or resume their runs",
			getArgumentCompletions: async (text) =>
				(await call(current, { kind: "complete", text })).completions ?? null,
			async handler(text, ctx) {
				if (text.trim() === "cancel") await (await bridge)?.cancel();
				else await obey(ctx, { kind: "command", text });
			},
		});
	}

	/**
	 * Takes the names that no other extension has. That must wait for the session:
	 * Pi refuses to start if two extensions load with one tool.
	 */
	function register(ctx: ExtensionContext): void {
		const rivals = new Set<string>();
		const free = (name: string, taken: { name: string; sourceInfo: { path: string } }[]): boolean => {
			const rival = taken.find((other) => other.name === name);
			if (rival) rivals.add(rival.sourceInfo.path);
			return !rival;
		};
		const tools: Tool[] = JSON.parse(readFileSync(join(home, "tools.json"), "utf8"));
		const taken = pi.getAllTools();
		tools.filter((tool) => free(tool.name, taken)).forEach(registerTool);
		hasWorkflow = free(WORKFLOW, taken);
		if (free(NAME, pi.getCommands().filter((command) => command.source === "extension"))) registerCommand();
		if (rivals.size === 0) return;
		const warning =
			`pi-graph replaces what is still installed at ${[...rivals].join(" and ")}, ` +
			`and leaves its commands and tools to it for now. ` +
			`Remove it with "pi remove" ("pi list" shows the name) or delete it, then /reload.`;
		if (ctx.hasUI) ctx.ui.notify(warning, "warning");
		else console.error(warning);
	}

	pi.on("session_start", async ({ reason }, ctx) => {
		if (current) return; // RPC mode reports a new session twice
		current = ctx;
		register(ctx);
		if (reason === "fork" && hasWorkflow && links(ctx).length > 0) await obey(ctx, { kind: "fork" });
	});

	pi.on("input", async ({ text, images, source }, ctx) => {
		if (source === "extension") return undefined;
		heard.userAt = Date.now();
		// This only spares other input a process. The program has the rule.
		if (!hasWorkflow || !/(^|[\s\x85])ulw($|[\s\x85])/i.test(text)) return undefined;
		const conversation = [...recent(ctx), { role: "user", content: images ?? [] }];
		return { action: (await obey(ctx, { kind: "input", text, conversation })).pass ? "continue" : "handled" };
	});

	pi.on("session_before_tree", ({ preparation }, ctx) => visit(ctx, preparation.targetId));
	pi.on("session_before_fork", async ({ entryId }, ctx) => {
		const visited = await visit(ctx, entryId);
		return visited.cancel ? visited : leave(ctx, "leave");
	});
	pi.on("session_before_switch", (_event, ctx) => leave(ctx, "leave"));
	pi.on("session_shutdown", async ({ reason }, ctx) => {
		// After a signal, Pi still has the terminal, and there is nobody to ask.
		hasQuit = reason === "quit" && isOffScreen(ctx);
		if (hasQuit || reason === "reload") await leave(ctx, "quit"); // Pi announces neither beforehand
		await (await bridge)?.cancel();
	});
	pi.on("resources_discover", () => ({ skillPaths: [join(home, "skills")] }));
	pi.registerMessageRenderer(NAME, drawMessage);
}
