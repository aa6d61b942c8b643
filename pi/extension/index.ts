// The part of pi-graph that lives in Pi. It registers names, passes each use of
// them to the pi-graph program, and draws what comes back. The rules are all
// there, in cmd/internal/bridge. Loading this file starts no process.

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import type { Bridge, Request, Result } from "./bridge.ts";

type Tool = Pick<ToolDefinition, "name" | "label" | "description" | "parameters">;

const NAME = "pi-graph";
const home = dirname(fileURLToPath(import.meta.url));

export default function (pi: ExtensionAPI): void {
	if (process.env.PI_GRAPH_AGENT) return; // an agent of a graph starts no graphs

	let bridge: Promise<Bridge> | undefined;
	let current: ExtensionContext;
	const heard = { startedAt: Date.now(), userAt: 0 };

	/** Carries out a request. The bridge is loaded by the first. */
	async function call(...args: Parameters<Bridge["call"]>): Promise<Result> {
		bridge ??= import("./bridge.ts").then(({ Bridge }) => new Bridge(pi, home, heard));
		return (await bridge).call(...args);
	}

	/** Adds a result to the conversation, without a turn of the model. */
	function show(ctx: ExtensionContext, { text, details, isError, markdown, usage }: Result): void {
		if (usage) pi.appendUsage({ kind: NAME, provider: ctx.model?.provider ?? "", model: ctx.model?.id ?? "", usage });
		if (!text) return;
		const message = { customType: NAME, content: text, display: true, details: { ...details, isError, markdown } };
		pi.sendMessage(message, { triggerTurn: false });
		if (ctx.mode === "print") console.log(text);
	}

	/** Carries out what the user typed. */
	function obey(ctx: ExtensionContext, request: Request): Promise<Result> {
		return call(ctx, request, { escapable: true, onResult: (result) => show(ctx, result) });
	}

	function registerTool(tool: Tool): void {
		pi.registerTool({
			...tool,
			async execute(_id, args, signal, onUpdate, ctx) {
				const content = (text: string) => [{ type: "text" as const, text }];
				const onBoard = (text: string) => onUpdate?.({ content: content(text), details: { status: "running" } });
				const { text, details, isError, usage } = await call(ctx, { kind: tool.name, args }, { signal, onBoard });
				return { content: content(text), details: details ?? {}, isError, usage };
			},
		});
	}

	function registerCommand(): void {
		pi.registerCommand(NAME, {
			description: "List, validate, run, resume, inspect and visualize graphs",
			getArgumentCompletions: async (text) => (await call(current, { kind: "complete", text })).completions ?? null,
			async handler(text, ctx) {
				if (text.trim() === "cancel") await (await bridge)?.cancel();
				else await obey(ctx, { kind: "command", text });
			},
		});
	}

	// Pi refuses to start if two extensions load with one tool. So names are taken
	// only now, and those of an extension that this one replaces are left to it.
	pi.on("session_start", (_event, ctx) => {
		if (current) return;
		current = ctx;
		const rivals = new Set<string>();
		const free = (name: string, taken: { name: string; sourceInfo: { path: string } }[]): boolean => {
			const rival = taken.find((other) => other.name === name);
			if (rival) rivals.add(rival.sourceInfo.path);
			return !rival;
		};
		const tools: Tool[] = JSON.parse(readFileSync(join(home, "tools.json"), "utf8"));
		const taken = pi.getAllTools();
		tools.filter((tool) => free(tool.name, taken)).forEach(registerTool);
		if (free(NAME, pi.getCommands().filter((command) => command.source === "extension"))) registerCommand();
		if (rivals.size === 0) return;
		const warning =
			`pi-graph replaces what is still installed at ${[...rivals].join(" and ")}, and leaves its commands and tools to it for now. ` +
			`Remove it with "pi remove" ("pi list" shows the name) or delete it, then /reload.`;
		if (ctx.hasUI) ctx.ui.notify(warning, "warning");
		else console.error(warning);
	});

	pi.on("input", ({ source }) => {
		if (source !== "extension") heard.userAt = Date.now();
	});

	pi.on("session_shutdown", async () => (await bridge)?.cancel());
	pi.on("resources_discover", () => ({ skillPaths: [join(home, "skills")] }));

	// Pi would read a message as Markdown, and most of ours hold text from models.
	pi.registerMessageRenderer<Partial<Result>>(NAME, ({ content, details }, { outputPad }, theme) =>
		details?.markdown ? undefined : new Text(theme.fg(details?.isError ? "error" : "text", String(content)), outputPad, 0),
	);
}
