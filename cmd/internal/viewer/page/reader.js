// The reading view, which gives one text the whole window.

import { byId, h, render } from "./dom.js";
import { icon, joined, notice, tabs, tool } from "./parts.js";
import { address, post, ui } from "./store.js";
import { block, markup, patch } from "./text.js";

const reader = /** @type {HTMLDialogElement} */ (byId("reader"));

/** How much of a file is shown. A copy and a download have all of it. */
const mostBytes = 4 << 20;

/** Returns the text of a file, or with most only its start. @param {string} url @param {number} [most] */
async function fetchText(url, most) {
	const response = await fetch(url, most ? { headers: { Range: `bytes=0-${most - 1}` } } : {});
	if (!response.ok) throw new Error((await response.json()).error);
	const size = Number(response.headers.get("Content-Range")?.split("/")[1]);
	return { text: await response.text(), isCut: size > (most ?? Infinity) };
}

/** @param {Layout} layout */
function laidOut({ markdown, files }) {
	if (files) return patch(files);
	return markdown && h("article.markdown", {}, markdown.map((piece) => markup(piece)));
}

/** @type {Record<string, string>} */
const extensions = { json: "json", terminal: "txt", patch: "patch" };

/** @param {Field} field @param {string} subject */
function fileName({ title, form }, subject) {
	const words = `${subject} ${title}`.match(/[\p{L}\p{N}]+/gu) ?? [];
	return `${words.join("-").toLowerCase()}.${extensions[form ?? ""] ?? "md"}`;
}

/**
 * Returns a field's source and, if it has a layout, that. Problems say why something is missing.
 * @param {Field} field @param {string} url
 */
async function load({ file, form, text }, url) {
	const problems = [];
	let rendered;
	try {
		if (file) {
			const start = await fetchText(url, mostBytes);
			text = start.text;
			if (start.isCut) problems.push("Only the first 4 MiB are shown. Copy and Download give all of it.");
		}
		if (!form || form === "patch") {
			const layout = /** @type {Layout} */ (await post("layout", { form: form ?? "", text }));
			rendered = laidOut(layout);
			if (layout.problem) problems.push(layout.problem);
		}
	} catch (error) {
		problems.push(/** @type {Error} */ (error).message);
	}
	return { text, rendered, problems };
}

/** @param {Field} field @param {string} url */
function copyButton({ file, text }, url) {
	const copy = async () => navigator.clipboard.writeText(file ? (await fetchText(url)).text : text);
	const label = h("span", { role: "status" }, "Copy");
	const onclick = async () => render(label, await copy().then(() => "Copied", () => "Could not copy"));
	return h("button.button", { id: "copy", onclick }, icon("copy"), label);
}

/** Opens a field in the reading view. It stays as it is while the run goes on. @param {Field} field */
async function read(field) {
	const { run, step, scope, ms } = ui;
	const subject = ui.detail?.title ?? "";
	const url = field.file
		? address("/api/file", { run, step, scope, ms, name: field.file })
		: URL.createObjectURL(new Blob([field.text], { type: "text/plain" }));
	const choice = h("div.choice");
	const sheet = h("div.scroll", { tabindex: 0, autofocus: true }, h("p", {}, "Loading…"));
	const header = h("header", {},
		h("div.subject", {},
			h("h2", { id: "reader-title" }, field.title), h("small", {}, joined(subject, field.note))),
		choice,
		copyButton(field, url),
		h("a.button", { href: url, download: fileName(field, subject) }, icon("download"), "Download"),
		tool("close", "Close", () => reader.close()));
	reader.replaceChildren(header, sheet);
	reader.onclose = () => reader.open || URL.revokeObjectURL(url);
	reader.showModal();

	const { text, rendered, problems } = await load(field, url);
	/** @param {string} tab */
	const turnTo = (tab) => {
		render(choice, rendered && tabs(["Rendered", "Source"], tab, turnTo));
		const content = (tab === "Rendered" && rendered) || block(text, field.form ?? "source");
		sheet.replaceChildren(...problems.map((problem) => notice("handled", "", problem)), content);
	};
	turnTo("Rendered");
}

/** Opens a field in the reading view, if it is worth that. @param {Field} field */
export function readButton(field) {
	const isShort = !field.file && field.text.length <= 80 && !field.text.trim().includes("\n");
	const label = field.form === "patch" ? "Diff" : "Read";
	return !isShort && h("button.read", { "aria-label": `${label}: ${field.title}`, onclick: () => read(field) },
		icon("fit"), label);
}
