// How results and calls of tools look in the terminal. Pi needs this to draw a stored session too.

import {
	type ExtensionAPI,
	type ExtensionContext,
	getMarkdownTheme,
	type KeybindingHints,
	type Theme,
	type ThemeColor,
	type ToolRenderers,
} from "@earendil-works/pi-coding-agent";
import { Box, type Component, Container, Markdown, Spacer, Text, truncateToWidth } from "@earendil-works/pi-tui";

export interface Line {
	text: string;
	status?: string;
}

/** What a person is shown in place of the text that the model gets. See card.go. */
export interface Card {
	title?: string;
	status?: string;
	notes?: string;
	/** Markdown. The other members are plain text. */
	answer?: string;
	next?: string;
}

/** What we add to the details of a result, which the session keeps. */
interface Details {
	card?: Card;
	board?: Line[];
	isError?: boolean;
}

/** How many lines of a long text a collapsed card shows. */
const PREVIEW_LINES = 12;

/** What is left out of a generated id, as everywhere on the screen. */
const UUID_TAIL = /(-[\da-f]{4}){3}-[\da-f]{12}$/;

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

/** Reports whether Pi has given up its terminal: for an external editor, or because the user has quit. */
export function isOffScreen(ctx: ExtensionContext): boolean {
	return ctx.mode === "tui" && !process.stdin.isRaw;
}

/** Colours a line by its status. */
export function paint(theme: Theme, { text, status }: Line, otherwise: ThemeColor = "dim"): string {
	return theme.fg(COLOURS[status ?? ""] ?? otherwise, text);
}

/** Draws lines that are cut, where plain text would wrap. */
export function unwrapped(lines: string[]): Component {
	return { render: (width) => lines.map((line) => truncateToWidth(line, width)), invalidate() {} };
}

/** Colours a board, whose first line is its heading. */
export function paintBoard(theme: Theme, board: Line[]): string[] {
	return board.map((line, i) => paint(theme, line, i === 0 ? "text" : "dim"));
}

type View = KeybindingHints & { expanded: boolean };

/** Shows only the start of a long component, until the user expands it. */
function collapsible(whole: Component, theme: Theme, view: View): Component {
	if (view.expanded) return whole;
	return {
		render(width) {
			const lines = whole.render(width);
			const hidden = lines.length - PREVIEW_LINES;
			if (hidden <= 1) return lines;
			const key = view.keyHint("app.tools.expand", "to expand");
			const hint = theme.fg("muted", `... (${hidden} more lines, `) + key + theme.fg("muted", ")");
			return [...lines.slice(0, PREVIEW_LINES), truncateToWidth(hint, width)];
		},
		invalidate: () => whole.invalidate(),
	};
}

function drawCard({ title, status, notes, answer, next }: Card, theme: Theme, view: View): Component {
	const parts = new Container();
	const addParagraph = (part: Component): void => {
		if (parts.children.length > 0) parts.addChild(new Spacer(1));
		parts.addChild(part);
	};
	if (title) parts.addChild(new Text(theme.bold(paint(theme, { text: title, status }, "text")), 0, 0));
	if (notes) parts.addChild(collapsible(new Text(paint(theme, { text: notes, status }, "muted"), 0, 0), theme, view));
	if (answer) addParagraph(collapsible(new Markdown(answer, 0, 0, getMarkdownTheme()), theme, view));
	if (next) addParagraph(new Text(theme.fg("muted", next), 0, 0));
	return parts;
}

/** Draws the messages that the extension adds to the conversation. Only a run's result gets a box. */
export const drawMessage: Parameters<ExtensionAPI["registerMessageRenderer"]>[1] = (message, options, theme) => {
	const { card, isError } = (message.details ?? {}) as Details;
	if (!card) return new Text(theme.fg(isError ? "error" : "text", String(message.content)), options.outputPad, 0);
	const box = card.title
		? new Box(options.outputPad, 1, (text) => theme.bg("customMessageBg", text))
		: new Box(options.outputPad, 0);
	box.addChild(drawCard(card, theme, options));
	return box;
};

/** Returns a value from the model as text on which no terminal acts. */
function printable(value: unknown): string {
	const text = typeof value === "string" ? value : JSON.stringify(value);
	return text.replace(/[^\P{Cc}\n]|\p{Bidi_Control}/gu, " ");
}

/** Returns how the calls of a tool are drawn. */
export function drawTool(label: string): ToolRenderers {
	return {
		renderCall(partial, theme, { expanded }) {
			const args: Record<string, unknown> = { ...(partial as object) };
			const name = theme.fg("toolTitle", theme.bold(label));
			if (expanded) {
				const lines = Object.entries(args).map(([key, value]) => `${key}: ${printable(value ?? null)}`);
				return new Text([name, theme.fg("muted", lines.join("\n"))].join("\n"), 0, 0);
			}
			const runId = typeof args.runId === "string" && args.runId.replace(UUID_TAIL, "");
			const subjects = [args.graph, runId, args.task, args.objective, args.steer, args.action];
			const subject = printable(subjects.filter((part) => typeof part === "string").join(" "));
			return unwrapped([`${name} ${theme.fg("accent", subject.replaceAll("\n", " "))}`]);
		},
		renderResult(result, { isPartial }, theme, view) {
			const { card, board } = (result.details ?? {}) as Details;
			if (isPartial && board) return unwrapped(paintBoard(theme, board));
			if (card) return drawCard(card, theme, view);
			const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
			return collapsible(new Text(theme.fg("toolOutput", printable(text)), 0, 0), theme, view);
		},
	};
}
