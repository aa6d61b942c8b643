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
				h("button.button", { type: "button", autofocus: choices.length === 0, onclick: () => end(null) },
					choices.length ? "Not now" : "Close"),
				choices.map((value, i) =>
					h("button.button", { name: "choice", value, class: i === 0 ? "primary" : null }, value)))));
		dialog.oncancel = () => resolve(null);
		dialog.showModal();
		guardChangedForms();
	});
}

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
export function submitOnControlEnter(event) {
	const isControlEnter = event.key === "Enter" && (event.ctrlKey || event.metaKey);
	if (isControlEnter && event.target instanceof HTMLTextAreaElement) event.currentTarget.requestSubmit();
}

/** @typedef {Record<string, string>} Typed what a form's fields hold */

/** @param {string} label @param {Content} input */
const field = (label, input) => h("label.field", {}, h("span", {}, label), input);

/**
 * A field of one line.
 * @param {string} label @param {string} name @param {Typed} typed @param {string} placeholder
 */
const textField = (label, name, typed, placeholder) =>
	field(label, h("input", { name, value: typed[name], placeholder }));

/** Fields that are seldom needed. @param {string} title @param {boolean} open @param {Content[]} fields */
const folded = (title, open, ...fields) =>
	h("details", { open }, h("summary", {}, title), h("div.more", {}, fields));

/** The fields about models that a start and a resume share. @param {Typed} typed */
const providerFields = (typed) => folded("Providers", Boolean(typed.fallbacks || typed.modelFor || typed.maxWait),
	textField("Fallback models", "fallbacks", typed, "MODEL, MODEL"),
	textField("Models of roles and agents", "modelFor", typed, "fast=MODEL, review=MODEL"),
	textField("Longest wait", "maxWait", typed, "15m"));

/** What a request has for those fields. @param {Typed} typed */
function providerChoices({ fallbacks, modelFor, maxWait }) {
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
	maxStateBytes: "State (bytes)",
	maxPromptBytes: "Prompt (bytes)",
};

/** The limits that were typed, if any. @param {Typed} typed */
function changedLimits(typed) {
	const changed = Object.keys(limits).filter((name) => typed[name]).map((name) => [name, Number(typed[name])]);
	return changed.length ? Object.fromEntries(changed) : undefined;
}

/** @param {Typed} typed */
const limitFields = (typed, open = false) => folded("Change limits", open || Boolean(changedLimits(typed)),
	h("div.grid", {}, Object.entries(limits).map(([name, label]) => field(label,
		h("input", { name, type: "number", min: 0, step: "any", value: typed[name], placeholder: "unchanged" })))));

/** @param {Error} error */
function explain(error) {
	if (!(error instanceof Refusal)) return notice("failed", "The viewer does not answer", error.message);
	const how = error.code === "MISSING_INPUT" && "\nHere, type the words or the whole input object in the Task box.";
	return notice("failed", error.code, [error.message, how]);
}

/**
 * Posts a request, puts its confirmations to the person, and shows its run.
 * @param {string} route @param {object} body
 */
async function send(route, body) {
	let outcome = await post(route, body);
	while (outcome.confirm) {
		const { id, question, detail } = outcome.confirm;
		const yes = Boolean(await ask(question, h("pre.block", {}, detail), "Yes"));
		outcome = await post("confirm", { id, yes });
	}
	if (outcome.notices) toast(outcome.notices.join("\n"));
	location.hash = anchor("run", outcome.runId ?? "");
	look({ step: null, ms: null, playing: false, sideTab: "Runs" });
	refreshList();
}

/** Shows a refusal with its remedies as buttons, and returns the one that was pressed. @param {Refusal} refusal */
async function chooseRemedy(refusal) {
	const { remedies } = refusal;
	const buttons = remedies.map((r) => h("div.remedy", {},
		h("p", {}, `${r.purpose}:`), h("button.button", { name: "choice", value: r.label }, r.label)));
	const typed = await ask("That did not work", [explain(refusal), buttons]);
	return remedies.find((r) => r.label === typed?.choice);
}

/**
 * Asks the server to act, and offers the remedies if it refuses. Returns the error, unless the person said no.
 * @param {string} route @param {object} body @returns {Promise<Error | undefined>}
 */
async function act(route, body) {
	try {
		await send(route, body);
	} catch (error) {
		if (!(error instanceof Refusal)) return /** @type {Error} */ (error);
		if (error.code === "DECLINED") return;
		const remedy = error.remedies.length > 0 && (await chooseRemedy(error));
		if (!remedy) return error;
		return act(remedy.route, remedy.route === route ? { ...body, ...remedy.body } : remedy.body);
	}
}

/** Tells of an error, unless it has been shown with its remedies. @param {Error | undefined} error */
async function report(error) {
	const wasShown = error instanceof Refusal && error.remedies.length > 0;
	if (error && !wasShown) await ask("That did not work", explain(error));
}

/**
 * Shows a form until the server accepts it or the person gives up.
 * @param {string} title @param {string} verb
 * @param {(typed: Typed) => Content} form
 * @param {(typed: Typed) => Promise<Error | undefined>} submit
 */
async function insist(title, verb, form, submit) {
	let typed = await ask(title, form({}), verb);
	while (typed) {
		const error = await submit(typed);
		if (!error) return;
		typed = await ask(title, [form(typed), explain(error)], verb);
	}
}

export async function start() {
	/** @type {Catalog | Error} */
	const catalog = await get("graphs").catch((error) => error);
	if (catalog instanceof Error) return report(catalog);
	const graphs = catalog.graphs.filter((g) => g.valid);
	if (!graphs.length) {
		const advice = catalog.note || "Put a graph in .pi/graphs, or name its file: pi-graph view review.star";
		return ask("There is no graph to run", h("p", {}, advice));
	}
	/** @param {Typed} typed */
	const form = (typed) => {
		const chosen = typed.graph ?? (ui.graph || ui.frame?.graphName);
		const options = graphs.map((g) => h("option", { value: g.ref, selected: g.ref === chosen }, g.name));
		const task = { name: "task", rows: 5, autofocus: true, placeholder: "Words for input.task, or a JSON object" };
		const replies = { name: "replies", rows: 3, placeholder: '{"review": "Looks fine"}' };
		return [
			field("Graph", h("select", { name: "graph" }, options)),
			field("Task", h("textarea", task, typed.task)),
			textField("Model", "model", typed, "Pi's default"),
			folded("More", Boolean(typed.runId || typed.dir || typed.replies),
				textField("Run id", "runId", typed, "a new one"),
				textField("Folder", "dir", typed, "where the viewer was started"),
				field("Replies, which make it a rehearsal", h("textarea", replies, typed.replies))),
			limitFields(typed),
			providerFields(typed),
			catalog.note && h("p", {}, catalog.note),
		];
	};
	await insist("New run", "Start", form, (typed) => {
		const { graph, task, model, runId, dir, replies } = typed;
		const choices = { limits: changedLimits(typed), ...providerChoices(typed) };
		return act("start", { graph, task, model, runId, dir, replies, ...choices });
	});
}

let answering = false;

/** @param {string} run @param {Gate} gate @param {string} answer */
export async function answerGate(run, gate, answer) {
	if (answering) return; // its dialogs would replace those of the answer before
	answering = true;
	await report(await act("resume", { run, gate: gate.id, answer }));
	answering = false;
}

/**
 * Asks whether to do something to the run that is shown, and then has the server do it.
 * @param {{question: string, effect: string, verb: string}} words @param {string} route @param {object} [body]
 */
async function confirmAndAct({ question, effect, verb }, route, body) {
	const run = ui.run;
	if (await ask(question, h("p", {}, effect), verb)) await report(await act(route, { run, ...body }));
}

export const retryFailed = () => confirmAndAct({
	question: "Retry what failed?",
	effect: "The nodes whose failures were handled run again, with what depends on them.",
	verb: "Retry",
}, "resume", { retryFailed: true });

export const cancel = () => confirmAndAct({
	question: "Cancel the run?",
	effect: "Its agents and commands are stopped. It can be resumed later.",
	verb: "Cancel the run",
}, "cancel");

export const deleteRun = () => confirmAndAct({
	question: "Delete the run?",
	effect: "It goes for good, with its conversations, its artifacts and any changes that it has not published.",
	verb: "Delete",
}, "delete");

export function resume() {
	const run = ui.run;
	const crossed = /^(MAX_|TIMEOUT|PROMPT_BUDGET)/.test(ui.frame?.errorCode ?? "");
	/** @param {Typed} typed */
	const form = (typed) => [
		h("p", {}, "Nodes that have finished do not run again."),
		textField("Model", "model", typed, "unchanged"),
		limitFields(typed, crossed),
		folded("More", Boolean(typed.dir || typed.graph),
			textField("Folder", "dir", typed, "unchanged"),
			textField("Graph", "graph", typed, "its name, if it has moved")),
		providerFields(typed),
	];
	return insist("Resume the run", "Resume", form, (typed) => {
		const { model, dir, graph } = typed;
		return act("resume", { run, model, dir, graph, limits: changedLimits(typed), ...providerChoices(typed) });
	});
}

/** Shows what a rerun would reuse, and starts it. */
export async function rerun() {
	const run = ui.run;
	const preview = await post("preview", { run }).catch((error) => error);
	if (preview instanceof Error) return report(preview);
	const content = [
		h("p", {}, "A new run starts from the graph's file as it is now, and reuses each result that still holds."),
		h("pre.block", {}, preview.text),
	];
	if (await ask("Rerun?", content, "Rerun")) await report(await act("rerun", { run }));
}

export function fork() {
	const { run, frame } = ui;
	const steps = { name: "step", type: "number", required: true, min: frame?.firstStep, max: frame?.lastStep };
	/** @param {Typed} typed */
	const form = (typed) => [
		h("p", {}, "The fork shares this run's first steps, and waits to be resumed. This run stays as it is."),
		field("Keep the steps up to", h("input", { ...steps, value: typed.step ?? ui.step ?? frame?.atStep })),
		textField("Overwrite this path of the state (optional)", "path", typed, "review.approved"),
		field("with this JSON", h("textarea", { name: "value", rows: 3, placeholder: "true" }, typed.value)),
		field("Graph", h("select", { name: "newGraph" },
			h("option", { value: "" }, "As the run has it"),
			h("option", { value: "yes", selected: Boolean(typed.newGraph) }, "As its file is now"))),
	];
	return insist("Fork the run", "Fork", form, ({ step, path, value, newGraph }) =>
		act("fork", { run, step: Number(step), path, value, newGraph: Boolean(newGraph) }));
}
