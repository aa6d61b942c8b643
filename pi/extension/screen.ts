// What the user sees and presses while calls run: the boards below the editor, dialogs and Escape.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { decodeKittyPrintable, isKeyRelease, matchesKey, type TUI } from "@earendil-works/pi-tui";
import type { Dialog } from "./bridge.ts";
import { isOffScreen, type Line, paintBoard, unwrapped } from "./cards.ts";

/** What Pi's terminal has beyond its declared type. Only the editor has getText. */
interface Focus {
	getFocusedComponent?(): { getText?: unknown; isShowingAutocomplete?(): boolean } | null;
}

const WIDGET = "pi-graph";
const BELOW = { placement: "belowEditor" } as const;
const HINT = "/pi-graph steer, answer, cancel or watch";
const WAITING = "pi-graph has a question, which opens once the editor is empty";

/** How many lines the boards share. */
const HEIGHT = 10;
/** How long the keyboard must have been still before a dialog opens. */
const STILL_MS = 1500;
/** How soon after a dialog opens a key cannot be meant for it. */
const REACTION_MS = 300;
const POLL_MS = 100;

/** Waits until a condition holds or the signal ends. Pi has no events for what we wait for. */
export async function until(holds: () => boolean, signal: AbortSignal): Promise<void> {
	// oxlint-disable-next-line no-await-in-loop
	while (!signal.aborted && !holds()) await sleep(POLL_MS);
}

/** Reports whether input from the terminal is text, typed or pasted. */
function isText(data: string): boolean {
	return /^\P{Cc}/u.test(data) || data.startsWith("\x1b[200~") || decodeKittyPrintable(data) !== undefined;
}

/** Returns a board's heading, and then as many rows as there is room for, those at work or in trouble first. */
function shorten(board: Line[], room: number): Line[] {
	const [heading, ...rows] = board;
	if (board.length <= room) return board;
	return [heading, ...rows.filter((row) => row.status && row.status !== "completed")].slice(0, Math.max(room, 1));
}

export class Screen {
	private readonly boards = new Map<object, Line[]>();
	/** The call whose board gets all the room. */
	private watched: object | undefined;
	private tui: (TUI & Focus) | undefined;
	private dialogs = 0;
	/** When the keyboard will have been still for long enough. */
	private stillAt = 0;

	constructor(private readonly ctx: ExtensionContext) {
		if (ctx.mode !== "tui") return;
		// Only a widget is told of the terminal.
		ctx.ui.setWidget(WIDGET, (tui) => {
			this.tui = tui;
			return unwrapped([]);
		});
		ctx.ui.setWidget(WIDGET, undefined);
		ctx.ui.onTerminalInput((data) => {
			// Enter ends a sentence, and a dialog may well be what it asks for.
			if (!isKeyRelease(data)) this.stillAt = Date.now() + (matchesKey(data, "enter") ? REACTION_MS : STILL_MS);
			return undefined;
		});
	}

	/** Replaces or removes the board of a call. */
	draw(owner: object, board: Line[] | undefined): void {
		if (board) this.boards.set(owner, board);
		else if (!this.boards.delete(owner)) return;
		this.redraw();
	}

	/** Gives the board of one call all the room, for as long as it lasts. */
	watch(owner: object): void {
		this.watched = owner;
		this.redraw();
	}

	private redraw(): void {
		const { ui, mode } = this.ctx;
		if (this.boards.size === 0) return ui.setWidget(WIDGET, undefined, BELOW);
		const share = this.watched && this.boards.has(this.watched) ? 1 : Math.floor(HEIGHT / this.boards.size);
		const roomOf = (owner: object) => (owner === this.watched ? HEIGHT : share);
		const boards = [...this.boards].map(([owner, board]) => shorten(board, roomOf(owner)));
		if (mode !== "tui") return ui.setWidget(WIDGET, boards.flat().map((line) => line.text), BELOW);
		ui.setWidget(
			WIDGET,
			(_tui, theme) => {
				const lines = [...boards.flatMap((board) => paintBoard(theme, board)), theme.fg("dim", HINT)];
				return unwrapped(lines.map((line) => ` ${line}`));
			},
			BELOW,
		);
	}

	/**
	 * Shows a dialog once the user is not typing. If they begin to type all the same, it steps aside until they
	 * are done. isExpected says whether they wait for its call. The answer is undefined if it is dismissed.
	 */
	async ask(dialog: Dialog, signal: AbortSignal, isExpected: () => boolean): Promise<unknown> {
		if (dialog.atOnce && isOffScreen(this.ctx)) return askAfterQuit(dialog);
		if (this.ctx.mode !== "tui" || dialog.atOnce) return this.open(dialog, signal);
		await this.awaitKeyboard(signal, isExpected);
		if (signal.aborted) return undefined;

		const aside = new AbortController();
		const openedAt = Date.now();
		const unwatch = this.ctx.ui.onTerminalInput((data) => {
			const isEarly = Date.now() - openedAt <= REACTION_MS;
			// An early Enter would answer a question that has not been read, and an early Escape dismiss it.
			const isForEditor = isText(data) ? isEarly || dialog.kind !== "input" : isEarly && !isExpected();
			if (isForEditor && !isKeyRelease(data)) aside.abort(); // the key then reaches the editor
			return undefined;
		});
		const answer = await this.open(dialog, AbortSignal.any([signal, aside.signal])).finally(unwatch);
		return aside.signal.aborted ? this.ask(dialog, signal, isExpected) : answer;
	}

	private async open({ kind, title, detail, options }: Dialog, signal: AbortSignal): Promise<unknown> {
		const { ui } = this.ctx;
		this.dialogs++;
		try {
			if (kind === "confirm") return await ui.confirm(title, detail ?? "", { signal });
			if (kind === "select") return await ui.select(title, options ?? [], { signal });
			return await ui.input(title, detail, { signal });
		} finally {
			this.dialogs--;
		}
	}

	/** Waits until a dialog would interrupt nothing. A draft could hold it up for long, so the footer then says so. */
	private async awaitKeyboard(signal: AbortSignal, isExpected: () => boolean): Promise<void> {
		const { ui } = this.ctx;
		const clear = () => ui.setStatus(WIDGET, undefined);
		signal.addEventListener("abort", clear); // by the next look, the session may be gone
		let hadDraft = false;
		await until(() => {
			const hasDraft = ui.getEditorText() !== "";
			if (hasDraft !== hadDraft) ui.setStatus(WIDGET, hasDraft ? WAITING : undefined);
			hadDraft = hasDraft;
			const isStill = Date.now() > this.stillAt;
			const mayOpen = isExpected() || this.ctx.isIdle(); // during a reply, Escape is meant for that
			return !hasDraft && isStill && this.editorHasKeys() && !isOffScreen(this.ctx) && mayOpen;
		}, signal);
		signal.removeEventListener("abort", clear);
	}

	private editorHasKeys(): boolean {
		const focused = this.tui?.getFocusedComponent?.();
		const menuIsOpen = !!focused && (!focused.getText || !!focused.isShowingAutocomplete?.());
		return this.dialogs === 0 && !menuIsOpen;
	}

	/** Calls cancel for an Escape that is meant for no dialog, menu or reply, until the returned function is called. */
	onEscape(cancel: () => void): () => void {
		return this.ctx.ui.onTerminalInput((data) => {
			const escaped = matchesKey(data, "escape") && !isKeyRelease(data);
			if (!escaped || !this.editorHasKeys() || !this.ctx.isIdle()) return undefined;
			cancel();
			return { consume: true };
		});
	}
}

/** Puts a choice on the bare terminal, where Enter alone takes the first option. */
async function askAfterQuit({ title, options = [] }: Dialog): Promise<string | undefined> {
	const prompt = `Choose 1 to ${options.length} [1]: `;
	const lines = createInterface({ input: process.stdin, output: process.stdout, prompt });
	console.log([title, ...options.map((option, i) => `  ${i + 1}. ${option}`)].join("\n"));
	lines.prompt();
	try {
		for await (const line of lines) {
			const chosen = options[Number(line.trim() || "1") - 1];
			if (chosen) return chosen;
			lines.prompt();
		}
		return undefined;
	} finally {
		lines.close();
	}
}
