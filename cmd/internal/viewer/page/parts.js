// Small pieces that several panes use: units, icons, badges and sections.

import { h, svg } from "./dom.js";

/** @param {number} ms */
export function duration(ms) {
	const seconds = Math.floor(ms / 1000);
	if (ms < 1000) return `${Math.round(ms)} ms`;
	if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
	if (seconds < 3600) return `${Math.floor(seconds / 60)} m ${seconds % 60} s`;
	return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} m`;
}

/** @param {number} usd */
export const cost = (usd) => (usd > 0 && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`);

/** A cost, marked as Pi marks what a subscription covers. @param {Spending} spending */
export function markedCost({ costUsd = 0, subscriptionUsd }) {
	if (!subscriptionUsd) return cost(costUsd);
	const paid = cost(costUsd) === cost(subscriptionUsd) ? "" : `${cost(costUsd - subscriptionUsd)} + `;
	return `${paid}${cost(subscriptionUsd)} (sub)`;
}

/** A moment on the reader's own clock, with the day unless that is today. @param {number | string} time */
export function localTime(time) {
	const date = new Date(time);
	return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/** @param {string} model @param {number | string} until */
export const waitingFor = (model, until) => `Waiting for ${model} until ${localTime(until)}`;

export const number = new Intl.NumberFormat("en").format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {Usage} u */
export const tokens = (u) => u.inputTokens + u.outputTokens + u.cacheReadTokens + u.cacheWriteTokens;

/** @param {(string | 0 | false | null | undefined)[]} facts */
export const joined = (...facts) => facts.filter(Boolean).join(" · ");

/** @type {Record<string, string>} */
const words = { interrupted: "waiting", handled: "failed, handled", waiting: "waiting for a model" };

/** @param {string} status */
export const spell = (status) => words[status] ?? status;

/** Strokes on a grid of 16. @type {Record<string, string>} */
const strokes = {
	agent: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z",
	command: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
	call: "M11.5 2.5H10a2 2 0 0 0-2 2v7a2 2 0 0 1-2 2H4.5M5 7h6",
	set: "M3.5 6h9M3.5 10h9",
	human: "M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM3 13.5c.5-2.3 2.5-3.5 5-3.5s4.5 1.2 5 3.5",
	graph: "M6 2h4v3.5H6zM2 10.5h4V14H2zM10 10.5h4V14h-4zM8 5.5V8M4 10.5V8h8v2.5",
	tool: "M9.5 2L4 9h4l-1.5 5L12 7H8z",
	completed: "M3.5 8.5l3 3 6-7",
	failed: "M4.5 4.5l7 7M11.5 4.5l-7 7",
	handled: "M8 3.5V9M8 12.3v.2",
	running: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
	interrupted: "M6 4v8M10 4v8",
	cancelled: "M4.5 4.5h7v7h-7z",
	skipped: "M4 8h8",
	queued: "M8 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8z",
	play: "M5 3.2v9.6L12.5 8z",
	previous: "M10 3.5L5.5 8l4.5 4.5",
	next: "M6 3.5L10.5 8 6 12.5",
	plus: "M8 3.5v9M3.5 8h9",
	fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
	fork: "M4.5 2.5v11M11.5 2.5v2c0 3.5-7 2.5-7 6",
	delete: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
	copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
	list: "M2.5 4h11M2.5 8h11M2.5 12h11",
	download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
	theme: "M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7z",
	help: "M5.7 6a2.3 2.3 0 1 1 3.4 2C8.4 8.5 8 8.9 8 9.7M8 12.5v.1",
};

/** @type {Record<string, string>} */
const alike = {
	retrying: "running", crashed: "handled", stalled: "handled", damaged: "handled", "completed with gaps": "handled",
	pending: "queued", "not started": "queued", run: "graph", fail: "failed", minus: "skipped",
	"completed and flagged": "handled", "completed with failures": "handled", waiting: "interrupted", close: "failed",
};

/** @param {string} name */
export function icon(name) {
	const shape = alike[name] ?? name;
	return svg("svg", { class: `icon ${shape === "running" ? "spins" : ""}`, viewBox: "0 0 16 16",
		"aria-hidden": true }, svg("path", { d: strokes[shape] }));
}

/** @param {string} status */
export const badge = (status) => h("span.badge", { "data-status": status }, icon(status), spell(status));

/** A button that shows only an icon. @param {string} name @param {string} label @param {() => unknown} onclick */
export const tool = (name, label, onclick, disabled = false) =>
	h("button.tool", { type: "button", title: label, "aria-label": label, onclick, disabled }, icon(name));

/** @param {string[]} names @param {string} current @param {(name: string) => void} choose */
export const tabs = (names, current, choose) =>
	h("div.tabs", { role: "tablist" }, names.map((name) =>
		h("button", { role: "tab", "data-tab": name, "aria-selected": name === current, onclick: () => choose(name) },
			name)));

/**
 * A part of the inspector that can be folded.
 * @param {string} title @param {Content} content @param {Content} [beside] what stands beside the title
 */
export const section = (title, content, open = true, beside = null) =>
	h("details.section", { "data-key": title, open },
		h("summary", {}, icon("next"), h("span", {}, title), beside), content);

/** @param {string} status @param {string} title @param {Content} text */
export const notice = (status, title, text) =>
	h("div.notice", { "data-status": status }, h("strong", {}, title), h("div", {}, text));
