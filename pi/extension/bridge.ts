// Runs "pi-graph bridge", once for each request, and does what it asks of Pi.
// The messages are defined in cmd/internal/bridge/protocol.go.

import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Usage } from "@earendil-works/pi-ai";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { type Card, isOffScreen, type Line } from "./cards.ts";
import { hostFor, type Invitation } from "./hosting.ts";
import { Screen, until } from "./screen.ts";

const PROTOCOL = 4;

/** How long a cancelled program may take to store its run, before it is killed. */
const GRACE_MS = 15_000;

export interface Request {
	kind: string;
	text?: string;
	args?: unknown;
	/** What was said before an input, and last the images that came with it. */
	conversation?: unknown[];
	/** The entry whose branch the request is about. The default is the current one. */
	entryId?: string;
}

export interface Result {
	text: string;
	details?: object;
	card?: Card;
	isError?: boolean;
	pass?: boolean;
	stay?: boolean;
	wake?: boolean;
	watch?: string;
	exitCode?: number;
	usage?: Usage;
	completions?: AutocompleteItem[];
}

export interface Dialog {
	id: number;
	kind?: "confirm" | "select" | "input";
	title: string;
	detail?: string;
	options?: string[];
	atOnce?: boolean;
}

interface LiveRun {
	runId: string;
}

interface Message {
	board?: Line[];
	notice?: string;
	dialog?: Dialog;
	link?: { label: string; data: unknown };
	progress?: string;
	withdraw?: number;
	live?: LiveRun;
	host?: Invitation;
	background?: Result;
	result?: Result;
}

/** How the caller of a request attends it, until it ends or goes to the background. */
interface Hooks {
	signal?: AbortSignal;
	/** Whether the Escape key cancels the call. Pi sees to that only for tools. */
	escapable?: boolean;
	/** Draws the board, which is otherwise below the editor. */
	onBoard?(board: Line[]): void;
	/** Called while the session still stands, even if it is being shut down. */
	onResult?(result: Result): void;
}

/** What the bridge needs of the part that is always loaded. */
interface Session {
	home: string;
	heard: { startedAt: number; userAt: number };
	links(ctx: ExtensionContext, entryId?: string): unknown[];
	addLink(ctx: ExtensionContext, label: string, data: unknown): void;
	show(ctx: ExtensionContext, result: Result): void;
	notify(ctx: ExtensionContext, text: string): void;
	isLeaving(): boolean;
}

/** A request that is being served. */
interface Call {
	stop: AbortController;
	run?: LiveRun;
	/** Who waits for the result. In the background nobody does, and it becomes a message. */
	caller?: Hooks & { answer(result: Result): void };
}

export class Bridge {
	private readonly calls = new Map<Call, Promise<void>>();
	private readonly screen: Screen;

	constructor(
		private readonly pi: ExtensionAPI,
		private readonly session: Session,
		ctx: ExtensionContext,
	) {
		this.screen = new Screen(ctx);
	}

	/**
	 * Carries out a request, and returns its result or the news that it goes on in the background.
	 * A program that cannot be used gives an error result.
	 */
	call(ctx: ExtensionContext, request: Request, hooks: Hooks = {}): Promise<Result> {
		const { promise, resolve, reject } = Promise.withResolvers<Result>();
		const call: Call = { stop: new AbortController() };
		const abort = (): void => {
			// Pi aborts its tools when the user quits, and they are yet to be asked about the run.
			if (call.run && isOffScreen(ctx)) call.caller?.answer({ text: `The user quit during ${call.run.runId}.` });
			else call.stop.abort();
		};
		const unwatch = hooks.escapable ? this.screen.onEscape(abort) : undefined;
		hooks.signal?.addEventListener("abort", abort);
		if (hooks.signal?.aborted) abort();
		const answer = (result: Result): void => {
			call.caller = undefined;
			unwatch?.();
			hooks.signal?.removeEventListener("abort", abort);
			hooks.onResult?.(result);
			resolve(result);
		};
		call.caller = { ...hooks, answer };
		const done = this.converse(ctx, request, call).then((result) => this.conclude(ctx, call, result));
		this.calls.set(call, done.catch(reject).finally(() => this.calls.delete(call)));
		return promise;
	}

	private async conclude(ctx: ExtensionContext, call: Call, result: Result): Promise<void> {
		call.run = undefined;
		this.screen.draw(call, undefined);
		const watched = [...this.calls.keys()].find((other) => result.watch && other.run?.runId === result.watch);
		if (watched) this.screen.watch(watched);
		if (call.caller) return call.caller.answer(result);
		// Pi could queue the message behind a reply, but Escape empties that queue.
		if (result.wake) await until(() => ctx.isIdle() && !this.session.isLeaving(), call.stop.signal);
		this.session.show(ctx, { ...result, wake: result.wake && !call.stop.signal.aborted });
	}

	/** Returns the runs that the session's calls execute or follow, oldest first. */
	live(): LiveRun[] {
		return [...this.calls.keys()].flatMap((call) => call.run ?? []);
	}

	/** Cancels every call, and waits until their programs have ended. */
	async cancel(): Promise<void> {
		for (const call of this.calls.keys()) call.stop.abort();
		await Promise.allSettled(this.calls.values());
	}

	/** Returns the program that the user named, or that installed this folder, or else the one on PATH. */
	private program(): string {
		const record = join(this.session.home, "installed-by");
		const installer = existsSync(record) ? readFileSync(record, "utf8") : "";
		return process.env.PI_GRAPH_BIN || (existsSync(installer) ? installer : "pi-graph");
	}

	/** Describes the session that makes a request. */
	private caller(ctx: ExtensionContext, { entryId }: Request): object {
		const builtin = this.pi.getAllTools().filter((tool) => tool.sourceInfo.source === "builtin");
		return {
			...this.session.heard,
			links: this.session.links(ctx, entryId),
			live: this.live(),
			session: ctx.sessionManager.getSessionId(),
			dir: ctx.cwd,
			mode: ctx.mode,
			hasUI: ctx.hasUI,
			distrusts: !ctx.isProjectTrusted(),
			model: ctx.model,
			thinking: ctx.model?.reasoning ? this.pi.getThinkingLevel() : undefined,
			tools: this.pi.getActiveTools().filter((name) => builtin.some((tool) => tool.name === name)),
			columns: ctx.mode === "tui" ? process.stdout.columns : undefined,
		};
	}

	private converse(ctx: ExtensionContext, request: Request, call: Call): Promise<Result> {
		const { signal } = call.stop;
		const isTool = request.args !== undefined;
		const program = this.program();
		const opening = { protocol: PROTOCOL, ...request, caller: this.caller(ctx, request), aborted: signal.aborted };
		const env = { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() };
		const child = spawn(program, ["bridge"], { cwd: ctx.cwd, env });
		const send = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);
		const accept = hostFor(ctx);
		const dialogs = new Map<number, AbortController>();
		let result: Result | undefined;
		let greeted = false;
		let stderr = "";
		let deadline: NodeJS.Timeout | undefined;

		const receive = (message: Message): void => {
			const { board, notice, link, progress, dialog, withdraw, background } = message;
			if (message.host) accept(message.host);
			call.run = message.live ?? call.run;
			if (background) call.caller?.answer(background);
			if (board && call.caller?.onBoard) call.caller.onBoard(board);
			else if (board) this.screen.draw(call, board);
			if (notice) this.session.notify(ctx, notice);
			if (link) this.session.addLink(ctx, link.label, link.data);
			if (progress && !isTool) this.session.show(ctx, { text: progress, card: { notes: progress } });
			if (withdraw) dialogs.get(withdraw)?.abort();
			if (dialog) {
				const open = new AbortController();
				dialogs.set(dialog.id, open);
				const asked = this.screen.ask(dialog, open.signal, () => !!call.caller);
				void asked.then((answer) => send({ id: dialog.id, answer }));
			}
			result = message.result ?? result;
		};

		// The end of its input cancels the program, so the death of Pi does too.
		const cancel = (): void => {
			child.stdin.end();
			deadline = setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
		};
		child.stdin.on("error", () => {}); // "close" reports a program that has gone
		send(opening);
		if (signal.aborted) cancel();
		else signal.addEventListener("abort", cancel);

		let partial = "";
		child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
			const lines = chunk.split("\n");
			lines[0] = partial + lines[0];
			partial = lines.pop() ?? "";
			for (const line of lines) {
				try {
					if (greeted) receive(JSON.parse(line));
					else if (line === `{"protocol":${PROTOCOL}}`) greeted = true;
					else child.kill();
				} catch (error) {
					stderr ||= String(error); // uncaught, it would end Pi
					child.stdin.end();
				}
			}
		});
		child.stderr.setEncoding("utf8").on("data", (chunk: string) => (stderr = (stderr + chunk).slice(0, 2000)));

		return new Promise((resolve) => {
			const fail = (errorCode: string, text: string) =>
				resolve({ text, isError: true, details: { errorCode }, wake: isTool, exitCode: 1 });
			child.on("error", (error) => {
				const fix =
					`Install it as its README says, and run "pi-graph install", or set PI_GRAPH_BIN to its path.`;
				const cause = `This extension needs the pi-graph program, and cannot start it (${error.message}).`;
				fail("PROGRAM_NOT_FOUND", `${cause} ${fix}`);
			});
			child.on("close", (code, death) => {
				signal.removeEventListener("abort", cancel);
				clearTimeout(deadline);
				for (const open of dialogs.values()) open.abort();
				if (result) resolve(result);
				else if (!greeted && (child.killed || !death)) {
					const fix = `Run "pi-graph install" with the program that you want, then /reload.`;
					const sides = `The program ${program} and the extension in ${this.session.home}`;
					fail("PROGRAM_MISMATCH", `${sides} are of different versions. ${fix}`);
				} else {
					const cause = `${death ?? `exit code ${code}`}${stderr && `, ${JSON.stringify(stderr)}`}`;
					const next = `A stored run can be resumed; "/pi-graph inspect" lists them.`;
					fail("PROGRAM_DIED", `pi-graph ended early (${cause}). ${next}`);
				}
			});
		});
	}
}
