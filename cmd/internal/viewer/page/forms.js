// The fields of forms, and what a request has for them. Each takes the key of its form, under which it keeps a draft.

import { h } from "./dom.js";
import { draft, drafted, keyOf } from "./drafts.js";
import { number } from "./parts.js";

/** @typedef {Record<string, string>} Typed what a form's fields hold, by their names */

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
export function submitOnControlEnter(event) {
	const isControlEnter = event.key === "Enter" && (event.ctrlKey || event.metaKey);
	if (isControlEnter && event.target instanceof HTMLTextAreaElement) event.currentTarget.requestSubmit();
}

/** @param {Content} label @param {Content} control @param {Content} [hint] */
export const field = (label, control, hint) =>
	h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));

/** A field of one line. @param {string} form @param {string} name @param {string} label @param {string} placeholder */
export const line = (form, name, label, placeholder) =>
	field(label, h("input", { ...drafted(form, name), placeholder }));

/** Fields that are seldom needed. They show if one holds something. @param {string} title @param {Content} fields */
export function folded(title, fields, open = false) {
	const fold = h("details", {}, h("summary", {}, title), h("div.more", {}, fields));
	const controls = /** @type {NodeListOf<HTMLInputElement>} */ (fold.querySelectorAll("[data-draft]"));
	fold.toggleAttribute("open", open || [...controls].some((control) => control.value));
	return fold;
}

/** The fields about models that a start and a resume share. @param {string} form @param {Partial<Setup>} now */
export function providerFields(form, { fallbacks = [], modelFor = {} }) {
	const pairs = Object.entries(modelFor).map((pair) => pair.join("="));
	return folded("Providers", [
		line(form, "fallbacks", "Fallback models", fallbacks.join(", ") || "MODEL, MODEL"),
		line(form, "modelFor", "Models of roles and agents", pairs.join(", ") || "fast=MODEL, review=MODEL"),
		line(form, "maxWait", "Longest wait", "24h"),
	]);
}

/** @param {Typed} typed */
export function providerChoices({ fallbacks, modelFor, maxWait }) {
	/** @param {string} text */
	const list = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
	const pairs = list(modelFor).map((pair) => pair.split("=")).map(([name, ...model]) => [name, model.join("=")]);
	return { fallbackModels: list(fallbacks), modelFor: Object.fromEntries(pairs), maxWait };
}

const limits = {
	maxCostUsd: "Cost ($)",
	maxTokens: "Tokens",
	timeoutMs: "Time (ms)",
	maxSteps: "Steps",
	maxNodeRuns: "Node runs",
	maxConcurrency: "Nodes at once",
	maxStateBytes: "State (bytes)",
	maxPromptBytes: "Prompt (bytes)",
};

/** @param {string} form @param {Record<string, number>} now the limits as they stand, if they are known */
export const limitFields = (form, now = {}, open = false) =>
	folded("Limits", h("div.grid", {}, Object.entries(limits).map(([name, label]) => field(label,
		h("input", { ...drafted(form, name), type: "number", min: 0, step: "any", placeholder: "unchanged" }),
		Boolean(now[name]) && `Now ${number(now[name])}`))), open);

/** The limits that were typed, if any. @param {Typed} typed */
export function changedLimits(typed) {
	const changed = Object.keys(limits).filter((name) => typed[name]).map((name) => [name, Number(typed[name])]);
	return changed.length ? Object.fromEntries(changed) : undefined;
}

/** A value in JSON as a person would write it. @param {string} json */
const plain = (json) => (json.startsWith('"') ? JSON.parse(json) : json);

/** @param {string} text */
const same = (text) => text;

/**
 * For each kind of a graph's input field, what its control holds for a value in JSON, and the converse.
 * @type {Record<InputField["kind"], {show: (json: string) => string, read: (text: string) => string}>}
 */
const kinds = {
	text: { show: plain, read: JSON.stringify },
	// A browser takes ".5" and "007", which are no JSON, and would round a long integer.
	number: { show: same, read: (text) => (/^-?[1-9]\d*$/.test(text) ? text : String(Number(text))) },
	choice: { show: same, read: same },
	lines: {
		show: (json) => [JSON.parse(json)].flat().join("\n"),
		read: (text) => JSON.stringify(text.split("\n").filter((item) => item.trim())),
	},
	json: { show: same, read: same },
};

/** @param {InputField} f */
const nameOf = (f) => `input${JSON.stringify(f.path)}`;

/** @param {string} form @param {InputField} f */
function inputField(form, f) {
	const { show } = kinds[f.kind];
	const placeholder = f.default && show(f.default);
	const attributes = { ...drafted(form, nameOf(f), f.value && show(f.value)), "data-path": f.path.join(".") };
	const control = {
		choice: () => h("select", attributes,
			h("option", { value: "" }, f.default && `Default: ${plain(f.default)}`),
			f.choices?.map((value) => h("option", { value }, plain(value)))),
		number: () => h("input", { ...attributes, placeholder, type: "number", step: "any" }),
		text: () => h("textarea", { ...attributes, placeholder, rows: 1, dir: "auto" }),
		lines: () => h("textarea", { ...attributes, placeholder, rows: 2, dir: "auto" }),
		json: () => h("textarea.code", { ...attributes, placeholder, rows: 1 }),
	}[f.kind]();
	const notes = [f.required && "required", f.kind === "lines" && "one to a line", f.kind === "json" && "JSON"];
	return field([f.title ?? f.path.join("."), notes.map((note) => note && h("i", {}, note))], control, f.description);
}

/** The fields for the input of a graph. @param {string} form @param {InputForm} input */
export function inputFields(form, { fields, takesTask }) {
	const task = { rows: fields.length ? 2 : 5, dir: "auto", placeholder: "Words for input.task, or a JSON object" };
	const json = { rows: 4, "aria-label": "Input as JSON", placeholder: "An object, which is merged over the fields" };
	return [
		takesTask && field("Task", h("textarea", { ...drafted(form, "task"), ...task })),
		fields.map((f) => inputField(form, f)),
		fields.length > 0 && folded("Input as JSON", h("textarea.code", { ...drafted(form, "json"), ...json })),
	];
}

/** What was typed in those, if anything. @param {string} form @param {InputForm} input */
export function typedInput(form, { fields, takesTask }) {
	const changed = fields.flatMap((f) => {
		const text = draft(keyOf(form, nameOf(f)));
		return text === undefined ? [] : [{ path: f.path, value: text && kinds[f.kind].read(text) }];
	});
	return {
		task: takesTask ? draft(keyOf(form, "task")) : undefined,
		fields: changed,
		json: fields.length > 0 ? draft(keyOf(form, "json")) : undefined,
	};
}
