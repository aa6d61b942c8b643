// The preview of a rerun: what would be reused, and why the rest would run.

import { h, render } from "./dom.js";
import { cost, notice, number } from "./parts.js";
import { post } from "./store.js";
import { block } from "./text.js";

/** The status whose colour each fate has. @type {Record<string, string>} */
const tones = { reuse: "completed", run: "running", ask: "waiting" };

/** @param {Forecast} f @param {Set<string>} redo */
function row({ instance, title, fate, why, prompt }, redo) {
	const isRedone = redo.has(instance);
	/** @param {Event & {target: HTMLInputElement}} event */
	const oninput = ({ target }) => (target.checked ? redo.add(instance) : redo.delete(instance));
	const words = [h("b", {}, title), why && h("small", {}, why)];
	return h("li", { "data-key": instance, "data-fate": fate },
		h("span.badge", { "data-status": tones[fate] ?? "queued" }, fate),
		prompt ? h("details", {}, h("summary", {}, words), block(prompt)) : h("div", {}, words),
		(fate === "reuse" || isRedone) &&
			h("label", {}, h("input", { type: "checkbox", checked: isRedone, oninput }), "Redo"));
}

/** @param {RerunPreview} p @param {Set<string>} redo */
const table = (p, redo) => [
	h("strong", {}, `${number(p.reused)} would be reused, ${number(p.run)} would run, ${cost(p.savedUsd)} saved`),
	h("ul", {}, p.tasks.map((f) => row(f, redo)), p.more > 0 && h("li", {}, `and ${number(p.more)} more`)),
];

/** How long after the last key the preview is asked for, since it may have to start Pi and check reads. */
const settleMs = 400;

/**
 * Returns a preview, and below it some fields of a form, whose changes it follows.
 * @param {Content} fields
 * @param {(form: HTMLFormElement) => object} request
 * @param {Set<string>} redo the instances to run whatever could be reused, which the preview's boxes change
 */
export function withForecast(fields, request, redo) {
	const view = h("div.forecast", { role: "status" }, h("p", {}, "Finding what can be reused…"));
	let latest = 0;
	const update = async () => {
		const asked = latest;
		const form = view.isConnected && view.closest("dialog[open] form");
		if (!form) return;
		const content = await post("preview", request(/** @type {HTMLFormElement} */ (form))).then(
			(preview) => table(preview, redo),
			(error) => notice("failed", error.code ?? "The viewer does not answer", error.message));
		if (asked !== latest) return;
		view.ariaBusy = "false";
		render(view, content);
	};
	/** @param {number} ms */
	const updateIn = (ms) => {
		view.ariaBusy = "true";
		clearTimeout(latest);
		latest = setTimeout(update, ms);
	};
	updateIn(0);
	return h("div.fields", { oninput: () => updateIn(settleMs) }, view, fields);
}
