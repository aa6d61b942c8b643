// What a person can do to a run, and the dialogs for it. The server decides what is allowed.

import { byId, h, render } from "./dom.js";
import { guardChangedForms } from "./guard.js";
import { notice } from "./parts.js";
import { Refusal, anchor, get, look, post, refreshList, ui } from "./store.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
	render(byId("toast"), text);
	clearTimeout(toastTimer);
	toastTimer = setTimeout(() => render(byId("toast")), 6000);
}

/**
 * Shows a form. Returns its fields, and as "choice" the label of the button pressed, or null if it was dismissed.
 * @param {string} title @param {Content} content @param {string[]} choices
 * @returns {Promise<Record<string, string> | null>}
 */
export function ask(title, content, ...choices) {
	return new Promise((resolve) => {
		/** @param {Record<string, string> | null} fields */
		const end = (fields) => {
			dialog.close();
			resolve(fields);
		};
		/** @param {SubmitEvent & {target: HTMLFormElement}} event */
		const onsubmit = (event) => {
			event.preventDefault();
			end({ choice: choices[0], ...Object.fromEntries(new FormData(event.target, event.submitter)) });
		};
		dialog.replaceChildren(h("form", { "data-guarded": true, onsubmit, onkeydown: submitOnControlEnter },
			h("h2", { id: "dialog-title" }, title),
			content,
			h("div.buttons", {},
				h("button.button", { type: "button", onclick: () => end(null) }, choices.length ? "Not now" : "Close"),
				choices.map((value, i) => h("button.button", { name: "choice", value, class: i === 0 ? "primary" : null }, value)))));
		dialog.oncancel = () => resolve(null);
		dialog.showModal();
		guardChangedForms();
	});
}

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
export function submitOnControlEnter(event) {
	if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target instanceof HTMLTextAreaElement) event.currentTarget.requestSubmit();
}

/** @param {string} label @param {Content} input */
const field = (label, input) => h("label.field", {}, h("span", {}, label), input);

/**
 * Asks the server to act, and puts its confirmations to the person. Returns the error, if there is one to tell.
 * @param {string} action @param {object} body @returns {Promise<Error | undefined>}
 */
async function act(action, body) {
	try {
		let outcome = await post(action, body);
		while (outcome.confirm) {
			const { id, question, detail } = outcome.confirm;
			outcome = await post("confirm", { id, yes: Boolean(await ask(question, h("pre.block", {}, detail), "Yes")) });
		}
		if (outcome.notices) toast(outcome.notices.join("\n"));
		location.hash = anchor("run", outcome.runId ?? "");
		look({ step: null, ms: null, playing: false, sideTab: "Runs" });
		refreshList();
	} catch (error) {
		if (error instanceof Error && !(error instanceof Refusal && error.code === "DECLINED")) return error;
	}
}

/** @param {Error} error */
function explain(error) {
	if (!(error instanceof Refusal)) return notice("failed", "The viewer does not answer", error.message);
	const how = error.code === "MISSING_INPUT" && "\nHere, type the words or the whole input object in the Task box.";
	return notice("failed", error.code, [error.message, how]);
}

/** @param {Error | undefined} error */
const report = (error) => error && ask("That did not work", explain(error));

/**
 * Shows a form until the server accepts it or the person gives up.
 * @param {string} title @param {string} verb
 * @param {(typed: Record<string, string>) => Content} form
 * @param {(typed: Record<string, string>) => Promise<Error | undefined>} submit
 */
async function insist(title, verb, form, submit, typed = {}, error = /** @type {Error | undefined} */ (undefined)) {
	const next = await ask(title, [form(typed), error && explain(error)], verb);
	const refused = next && (await submit(next));
	if (refused) await insist(title, verb, form, submit, next, refused);
}

export async function start() {
	/** @type {Catalog | Error} */
	const catalog = await get("graphs").catch((error) => error);
	if (catalog instanceof Error) return report(catalog);
	const graphs = catalog.graphs.filter((g) => g.valid);
	if (!graphs.length) return ask("There is no graph to run", h("p", {}, catalog.note || "Put a graph in .pi/graphs, or name its file: pi-graph view review.star"));
	await insist("New run", "Start", (typed) => [
		field("Graph", h("select", { name: "graph" }, graphs.map((g) =>
			h("option", { value: g.ref, selected: g.ref === (typed.graph ?? (ui.graph || ui.frame?.graphName)) }, g.name)))),
		field("Task", h("textarea", { name: "task", rows: 5, autofocus: true, placeholder: "Words for input.task, or a JSON object" }, typed.task)),
		field("Model", h("input", { name: "model", value: typed.model, placeholder: "Pi's default" })),
		catalog.note && h("p", {}, catalog.note),
	], ({ graph, task, model }) => act("start", { graph, task, model }));
}

/** Resumes a run, and offers the ways on if its graph has changed. @param {object} body */
async function carryOn(body) {
	const error = await act("resume", body);
	if (!(error instanceof Refusal && error.code === "GRAPH_CHANGED")) return error;
	const ways = { "Keep the stored graph": { storedGraph: true }, "Use the new graph": { forceGraph: true } };
	const typed = await ask("The graph has changed", h("pre.block", {}, error.message.split("\n")[0]), ...Object.keys(ways));
	return typed ? act("resume", { ...body, ...Reflect.get(ways, typed.choice) }) : undefined;
}

let answering = false;

/** @param {string} run @param {Gate} gate @param {string} answer */
export async function answerGate(run, gate, answer) {
	if (answering) return; // its dialogs would replace those of the answer before
	answering = true;
	await report(await carryOn({ run, gate: gate.id, answer }));
	answering = false;
}

export async function retryFailed() {
	const run = ui.run;
	if (await ask("Retry what failed?", h("p", {}, "The nodes whose failures were handled run again, with all that follows them."), "Retry")) {
		await report(await carryOn({ run, retryFailed: true }));
	}
}

const limits = { maxCostUsd: "Cost ($)", maxTokens: "Tokens", timeoutMs: "Time (ms)", maxSteps: "Steps", maxNodeRuns: "Node runs", maxStateBytes: "State (bytes)" };

export function resume() {
	const run = ui.run;
	const crossed = /^(MAX_|TIMEOUT)/.test(ui.frame?.errorCode ?? "");
	return insist("Resume the run", "Resume", (typed) => [
		h("p", {}, "Nodes that have finished do not run again."),
		h("details", { open: crossed }, h("summary", {}, "Change limits"), h("div.grid", {}, Object.entries(limits).map(([name, label]) =>
			field(label, h("input", { name, type: "number", min: 0, step: "any", value: typed[name], placeholder: "unchanged" }))))),
	], (typed) => {
		const changed = Object.keys(limits).filter((name) => typed[name]).map((name) => [name, Number(typed[name])]);
		return carryOn({ run, limits: changed.length ? Object.fromEntries(changed) : undefined });
	});
}

export function fork() {
	const { run, frame } = ui;
	return insist("Fork the run", "Fork", (typed) => [
		h("p", {}, "The fork shares this run's first steps, and waits to be resumed. This run stays as it is."),
		field("Keep the steps up to", h("input", { name: "step", type: "number", required: true, min: frame?.firstStep, max: frame?.lastStep, value: typed.step ?? ui.step ?? frame?.atStep })),
		field("Overwrite this path of the state (optional)", h("input", { name: "path", value: typed.path, placeholder: "review.approved" })),
		field("with this JSON", h("textarea", { name: "value", rows: 3, placeholder: "true" }, typed.value)),
	], ({ step, path, value }) => act("fork", { run, step: Number(step), path, value }));
}

export async function cancel() {
	const run = ui.run;
	if (await ask("Cancel the run?", h("p", {}, "Its agents and commands are stopped. It can be resumed later."), "Cancel the run")) {
		await report(await act("cancel", { run }));
	}
}
