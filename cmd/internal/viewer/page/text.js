// Draws texts in their forms: prose, JSON, what a terminal would show, diffs and Markdown.

import { h } from "./dom.js";
import { count, icon, number } from "./parts.js";

/** Texts longer than this get no colours. */
const mostColoured = 200000;

/** @param {string} text */
function json(text) {
	if (text.length > mostColoured / 10) return text;
	return text.split(/("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/).map((piece, i) => {
		if (i % 2 === 0) return piece;
		return h("span", { class: piece.endsWith(":") ? "key" : piece.startsWith('"') ? "string" : "literal" }, piece);
	});
}

/** The page's colours for the eight of a terminal. */
const colours = ["soft", "red", "green", "amber", "blue", "pink", "teal", "ink"];

/**
 * Returns the pen after an escape sequence that sets colours.
 * @param {{colour?: string, bold?: boolean}} pen @param {string} parameters
 */
function penAfter(pen, parameters) {
	const withoutPalettes = parameters.replace(/\b([34])8;(5;\d+|2;\d+;\d+;\d+)/g, "$19");
	for (const code of withoutPalettes.split(";").map(Number)) {
		if (code === 0) pen = {};
		else if (code === 1 || code === 22) pen = { ...pen, bold: code === 1 };
		else if ((code >= 30 && code <= 39) || (code >= 90 && code <= 97)) pen = { ...pen, colour: colours[code % 10] };
	}
	return pen;
}

// oxlint-disable-next-line no-control-regex -- these are a terminal's escape sequences
const escapes = /(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~]))/;

/** @param {string} text */
const hasLetters = (text) => text.split(escapes).some((piece, i) => i % 2 === 0 && piece);

/** Returns the last version of a line that was written over. @param {string} line */
function lastVersion(line) {
	const versions = line.split("\r");
	const last = versions.slice(Math.max(0, versions.findLastIndex(hasLetters))).join("");
	if (!last.includes("\b")) return last;
	const kept = [];
	for (const c of last) {
		if (c === "\b") kept.pop();
		else kept.push(c);
	}
	return kept.join("");
}

/** Shows text with its colours, and of a line that was written over only the last version. @param {string} text */
export function terminal(text) {
	const lastVersions = text.split("\n").map(lastVersion).join("\n");
	let pen = penAfter({}, "0");
	return lastVersions.split(escapes).map((piece, i) => {
		const isEscape = i % 2 === 1;
		if (isEscape && piece.endsWith("m") && text.length < mostColoured) pen = penAfter(pen, piece.slice(2, -1));
		if (isEscape) return null;
		if (!pen.colour && !pen.bold) return piece;
		const style = `color:var(--${pen.colour ?? "ink"});font-weight:${pen.bold ? 700 : 400}`;
		return h("span", { style }, piece);
	});
}

/** Shows text in a box that scrolls. @param {string} text @param {Form} [form] */
export function block(text, form) {
	const attributes = { class: form ? "code" : "prose", tabindex: text.length > 800 && 0 };
	if (form === "terminal") return h("pre.block", attributes, terminal(text));
	return h("pre.block", attributes, form === "json" ? json(text) : text);
}

/** @type {Record<string, string>} */
const lineKinds = { "+": "added", "-": "deleted", " ": "kept", "\\": "remark" };

/** @param {Hunk} hunk */
function hunkLines(hunk) {
	let [before, after] = [hunk.old, hunk.new];
	const isNumbered = before + after > 0;
	return h("div.hunk", {}, hunk.lines.map((line) => {
		const kind = lineKinds[line[0]];
		return h("div", { class: kind },
			isNumbered && h("i", {}, (kind === "kept" || kind === "deleted") && before++),
			isNumbered && h("i", {}, (kind === "kept" || kind === "added") && after++),
			h("code", {}, line.slice(1)));
	}));
}

/** @param {{added: number, deleted: number}} change */
export const tally = ({ added, deleted }) => added + deleted > 0 &&
	h("span.tally", {}, h("ins", {}, `+${number(added)}`), " ", h("del", {}, `−${number(deleted)}`));

/** @param {FileDiff} file */
export const hunks = (file) => h("div.hunks", {}, file.hunks.map(hunkLines),
	file.more !== undefined && h("p", {}, `and ${count(file.more, "more line")}`));

/** @param {FileDiff[]} files */
export function patch(files) {
	const sum = (/** @type {"added" | "deleted"} */ side) => files.reduce((n, file) => n + file[side], 0);
	return h("div.patch", {},
		h("p", {}, count(new Set(files.map((file) => file.path)).size, "file"), " ",
			tally({ added: sum("added"), deleted: sum("deleted") })),
		files.map((file) => h("details.file", { "data-key": file.path, open: true },
			h("summary", {}, icon("next"), h("code", {}, file.path), h("small", {}, file.note), tally(file)),
			hunks(file))));
}

/** These take their direction from their own text. A list or a table takes that of its first. */
const directed = /^(p|h\d|ul|ol|table|blockquote)$/;

/** @param {Piece} piece @param {boolean} isInside whether an element around it has a direction @returns {Content} */
export function markup({ tag, text, href, start, children = [] }, isInside = false) {
	if (!tag) return text;
	const link = tag === "a" && { href, target: "_blank", rel: "noopener noreferrer" };
	const dir = !isInside && directed.test(tag) && "auto";
	const element = h(tag, { ...link, title: href, start, dir }, text,
		children.map((child) => markup(child, isInside || Boolean(dir))));
	return tag === "table" ? h("div.wide", { tabindex: 0 }, element) : element;
}
