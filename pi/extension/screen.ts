// What the user sees and presses while a call runs: the board, dialogs and Escape.

import type { ExtensionContext, ThemeColor } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, matchesKey, type TUI, truncateToWidth } from "@earendil-works/pi-tui";
import type { Dialog } from "./bridge.ts";

export interface Line {
	text: string;
	status?: string;
}

/** What Pi's terminal has beyond its declared type. Only the editor has getText. */
interface Focus {
	getFocusedComponent?(): { getText?: unknown; isShowingAutocomplete?(): boolean } | null;
}

const WIDGET = "pi-graph";
const BELOW = { placement: "belowEditor" } as const;
const COLOURS: Record<string, ThemeColor> = {
	running: "accent",
	completed: "success",
	failed: "error",
	retrying: "warning",
	waiting: "warning",
	interrupted: "warning",
	cancelled: "warning",
	handled: "warning",
};

export class Screen {
	private readonly boards = new Map<object, Line[]>();
	private dialogs = 0;
	private tui: (TUI & Focus) | undefined;

	/** Replaces or removes the board of a call. Of several calls, the oldest is shown. */
	draw(ctx: ExtensionContext, owner: object, board: Line[] | undefined): void {
		if (board) this.boards.set(owner, board);
		else if (!this.boards.delete(owner)) return;
		const [lines] = this.boards.values();
		if (!lines || ctx.mode !== "tui") return ctx.ui.setWidget(WIDGET, lines?.map((line) => line.text), BELOW);
		// Plain lines would wrap in a window that has just been narrowed.
		ctx.ui.setWidget(
			WIDGET,
			(tui, theme) => {
				this.tui = tui;
				const paint = ({ text, status }: Line, i: number) =>
					theme.fg(i === 0 ? "text" : (COLOURS[status ?? ""] ?? "dim"), ` ${text}`);
				const render = (width: number) => lines.map((line, i) => truncateToWidth(paint(line, i), width));
				return { render, invalidate() {} };
			},
			BELOW,
		);
	}

	/** Shows a dialog. The answer is undefined if it is dismissed. */
	async ask(ctx: ExtensionContext, { kind, title, detail, options }: Dialog, signal: AbortSignal): Promise<unknown> {
		this.dialogs++;
		try {
			if (kind === "confirm") return await ctx.ui.confirm(title, detail ?? "", { signal });
			if (kind === "select") return await ctx.ui.select(title, options ?? [], { signal });
			return await ctx.ui.input(title, detail, { signal });
		} finally {
			this.dialogs--;
		}
	}

	/** Calls cancel for an Escape that closes no dialog or menu, until the returned function is called. */
	onEscape(ctx: ExtensionContext, cancel: () => void): () => void {
		return ctx.ui.onTerminalInput((data) => {
			const escaped = matchesKey(data, "escape") && !isKeyRelease(data);
			if (!escaped || this.dialogs > 0 || this.menuIsOpen()) return undefined;
			cancel();
			return { consume: ctx.isIdle() };
		});
	}

	private menuIsOpen(): boolean {
		const focused = this.tui?.getFocusedComponent?.();
		return !!focused && (!focused.getText || !!focused.isShowingAutocomplete?.());
	}
}
