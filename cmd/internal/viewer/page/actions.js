// What a person can do to a run, and the dialogs for it. The server decides what is allowed.

import { byId, h, render } from "./dom.js";
import { draft, drafted, dropDrafts, keepDraft, keyOf } from "./drafts.js";
import { withForecast } from "./forecast.js";
import { changedLimits, field, folded, inputFields, limitFields, line, providerChoices, providerFields,
	submitOnControlEnter, typedInput } from "./forms.js";
import { guardChangedForms } from "./guard.js";
import { notice } from "./parts.js";
import { Refusal, anchor, get, look, post, refreshList, stopFollowing, ui } from "./store.js";

/** @typedef {import("./forms.js").Typed} Typed */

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
 * @returns {Promise<Typed | null>}
 */
export function ask(title, content, ...choices) {
	return new Promise((resolve) => {
		/** @param {Typed | null} fields */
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
		dialog.firstElementChild?.scrollTo(0, 0); // where a refusal is
		guardChangedForms();
	});
}

/** @param {Error} error */
function explain(error) {
	if (!(error instanceof Refusal)) return notice("failed", "The viewer does not answer", error.message);
	const how = error.code === "MISSING_INPUT" && "\nHere, type the object in the Task box, or under Input as JSON.";
	return notice("failed", error.code, [error.message, how]);
}

/**
 * Shows the run that an action has led to, and keeps to it, unless the person has left that run meanwhile.
 * @param {Outcome} outcome @param {string} shown the run that was shown when they acted
 */
function showOutcome({ runId = "", notices = [] }, shown) {
	toast(notices.join("\n"));
	if (runId === ui.run) stopFollowing();
	else if (runId && runId === shown) return;
	else location.hash = anchor("run", runId);
	look({ step: null, ms: null, playing: false, sideTab: "Runs" });
	refreshList();
}

/**
 * Posts a request, and again with each confirmation that the person gives. Returns false if they decline one.
 * @param {string} route @param {object} body @param {string[]} confirmed
 * @returns {Promise<boolean>}
 */
async function send(route, body, confirmed = []) {
	const shown = ui.run;
	const slow = setTimeout(() => toast("Working…"), 500);
	/** @type {Outcome} */
	const outcome = await post(route, confirmed.length ? { ...body, confirmed } : body).finally(() => {
		clearTimeout(slow);
		toast("");
	});
	if (!outcome.confirm) {
		showOutcome(outcome, shown);
		return true;
	}
	const { id, question, detail } = outcome.confirm;
	const yes = await ask(question, h("pre.block", {}, detail), "Yes");
	return yes !== null && send(route, body, [...confirmed, id]);
}

/** Shows a refusal with its remedies as buttons, and returns the one that was pressed. @param {Refusal} refusal */
async function chooseRemedy(refusal) {
	const { remedies } = refusal;
	const buttons = remedies.map((r) => h("div.remedy", {},
		h("p", {}, `${r.purpose}:`), h("button.button", { name: "choice", value: r.label }, r.label)));
	const typed = await ask("That did not work", [explain(refusal), buttons]);
	return remedies.find((r) => r.label === typed?.choice);
}

/** The key under which the tab remembers that a run is to keep its stored graph. @param {string} run */
const keepsGraph = (run) => keyOf(`run ${run}`, "storedGraph");

/**
 * Asks the server to act, and offers the remedies if it refuses. Returns whether it was done, or else the error.
 * @param {string} route @param {object} body @returns {Promise<boolean | Error>}
 */
async function act(route, body) {
	try {
		return await send(route, body);
	} catch (error) {
		const remedy = error instanceof Refusal && error.remedies.length > 0 && (await chooseRemedy(error));
		if (!remedy) return /** @type {Error} */ (error);
		if (remedy.action === "rerun") return rerun(remedy.body.run);
		if (remedy.action === "storedGraph") keepDraft(keepsGraph(remedy.body.run), "yes");
		return act(remedy.route, remedy.route === route ? { ...body, ...remedy.body } : remedy.body);
	}
}

/**
 * Tells of an error, unless it has been shown with its remedies. Returns whether the action was done.
 * @param {boolean | Error} result
 */
async function report(result) {
	const wasShown = result instanceof Refusal && result.remedies.length > 0;
	if (result instanceof Error && !wasShown) await ask("That did not work", explain(result));
	return result === true;
}

/**
 * Shows a form until the server accepts it or the person gives up, and returns whether it was accepted.
 * @param {{key: string, title: string, verb: string}} form
 * @param {() => Content} fields
 * @param {(typed: Typed) => Promise<boolean | Error>} submit
 */
async function insist({ key, title, verb }, fields, submit) {
	/** @type {boolean | Error} */
	let result = false;
	while (result !== true) {
		const typed = await ask(title, [result && explain(result), fields()], verb);
		if (!typed) return false;
		result = await submit(typed);
	}
	dropDrafts(key);
	return true;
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
	const key = "start";
	const wanted = ui.graph || (draft(keyOf(key, "graph")) ?? ui.frame?.graphName);
	let graph = graphs.find((g) => g.ref === wanted) ?? graphs[0];
	const inputKey = () => `input ${graph.ref}`; // each graph has drafts of its own, which outlast another's start
	const fields = () => {
		const input = h("div.fields");
		/** @param {string} ref */
		const choose = (ref) => {
			graph = graphs.find((g) => g.ref === ref) ?? graph;
			input.replaceChildren(); // so that no field keeps the text of another graph's
			render(input, graph.description && h("p", {}, graph.description), inputFields(inputKey(), graph.input));
		};
		choose(graph.ref);
		input.querySelector("[name]")?.setAttribute("autofocus", "");
		const replies = { ...drafted(key, "replies"), rows: 3, placeholder: '{"review": "Looks fine"}' };
		return [
			field("Graph", h("select", { ...drafted(key, "graph"), value: graph.ref,
				onchange: (event) => choose(event.target.value) },
			graphs.map((g) => h("option", { value: g.ref }, g.name)))),
			input,
			line(key, "model", "Model", "Pi's default"),
			folded("More", [
				line(key, "runId", "Run id", "a new one"),
				line(key, "dir", "Folder", "where the viewer was started"),
				field("Replies, which make it a rehearsal", h("textarea.code", replies)),
			]),
			limitFields(key),
			providerFields(key, {}),
			catalog.note && h("p", {}, catalog.note),
		];
	};
	const started = await insist({ key, title: "New run", verb: "Start" }, fields, (typed) => {
		const { model, runId, dir, replies } = typed;
		const choices = { limits: changedLimits(typed), ...providerChoices(typed) };
		const input = typedInput(inputKey(), graph.input);
		return act("start", { graph: graph.ref, model, runId, dir, replies, ...input, ...choices });
	});
	if (started) dropDrafts(inputKey());
	return started;
}

let answering = false;

/** Returns whether the run has taken the answer. @param {string} run @param {Gate} gate @param {string} answer */
export async function answerGate(run, gate, answer) {
	if (answering) return false; // its dialogs would replace those of the answer before
	answering = true;
	const storedGraph = draft(keepsGraph(run)) !== undefined;
	const taken = await report(await act("resume", { run, gate: gate.id, answer, storedGraph }));
	answering = false;
	return taken;
}

/** Returns whether the message is stored. @param {string} run @param {string} node @param {string} text */
export const steer = async (run, node, text) => report(await act("steer", { run, node, text }));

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

/** @param {string} run @param {string} node @param {string} title */
export const stopNode = (run, node, title) => confirmAndAct({
	question: `Stop ${title}?`,
	effect: "It fails, and is not retried. So does the run, unless its graph handles the failure.",
	verb: "Stop it",
}, "stop", { run, node });

export const deleteRun = () => confirmAndAct({
	question: "Delete the run?",
	effect: "It goes for good, with its conversations, its artifacts and any changes that it has not published.",
	verb: "Delete",
}, "delete");

/** Resumes the run that is shown. One that is live, and only waits, is stopped first, since it can take no change. */
export async function resume() {
	const { run, frame } = ui;
	const key = `resume ${run}`;
	/** @type {Partial<Setup>} */
	const now = await get("setup", { run }).catch(() => ({})); // a run that has only a mirror has none
	const crossed = /^(MAX_|TIMEOUT|PROMPT_BUDGET)/.test(frame?.errorCode ?? "");
	const fields = () => [
		h("p", {}, frame?.onlyWaits && "The run is cancelled, and resumed with these settings. ",
			"Nodes that have finished do not run again."),
		crossed && notice("waiting", "Raise the limit, or the run will stop again", frame?.error),
		line(key, "model", "Model", now.model || "Pi's default"),
		limitFields(key, now.limits, crossed),
		folded("More", [
			line(key, "dir", "Folder", now.dir ?? "unchanged"),
			line(key, "graph", "Graph", "its name, if it has moved"),
		]),
		providerFields(key, now),
	];
	return insist({ key, title: "Resume the run", verb: "Resume" }, fields, (typed) => {
		const { model, dir, graph } = typed;
		return act("resume", { run, model, dir, graph, limits: changedLimits(typed), ...providerChoices(typed) });
	});
}

/**
 * Shows what a rerun would reuse, and returns whether it was started.
 * @param {string} run @returns {Promise<boolean>}
 */
export async function rerun(run) {
	const key = `rerun ${run}`;
	/** @type {Setup | Error} */
	const now = await get("setup", { run }).catch((error) => error);
	if (now instanceof Error) return report(now);
	/** @type {Set<string>} */
	const redo = new Set();
	/** @param {Typed} typed */
	const request = (typed) => ({
		run, model: typed.model, until: typed.until, redo: [...redo], limits: changedLimits(typed),
		...typedInput(key, now.input),
	});
	const fields = () => [
		h("p", {}, "A new run starts from the graph's file as it is now, and reuses each result that still holds."),
		withForecast([
			inputFields(key, now.input),
			folded("More", [
				line(key, "model", "Model", now.model || "Pi's default"),
				line(key, "until", "Pause after", "a node or an item"),
			]),
			limitFields(key),
		], (form) => request(/** @type {Typed} */ (Object.fromEntries(new FormData(form)))), redo),
	];
	return insist({ key, title: "Rerun", verb: "Rerun" }, fields, (typed) => act("rerun", request(typed)));
}

export function fork() {
	const { run, frame } = ui;
	if (!frame) return;
	const key = `fork ${run}`;
	const { firstStep, lastStep, atStep, status } = frame;
	const isOver = status === "completed";
	const chosen = ui.scope ? atStep : (ui.step ?? atStep); // the frame of a step that was just chosen may be on its way
	const suggested = Math.max(firstStep, Math.min(chosen, isOver ? lastStep - 1 : lastStep));
	const steps = { type: "number", required: true, min: firstStep, max: lastStep };
	const fields = () => [
		h("p", {}, "The fork shares this run's first steps, and waits to be resumed. This run stays as it is."),
		field("Keep the steps up to", h("input", { ...drafted(key, "step", String(suggested)), ...steps }),
			isOver && `The run ended with step ${lastStep}, so a fork from there has nothing left to run.`),
		line(key, "path", "Overwrite this path of the state (optional)", "review.approved"),
		field("with this JSON", h("textarea.code", { ...drafted(key, "value"), rows: 3, placeholder: "true" })),
		field("Graph", h("select", drafted(key, "newGraph"),
			h("option", { value: "" }, "As the run has it"), h("option", { value: "yes" }, "As its file is now"))),
	];
	return insist({ key, title: "Fork the run", verb: "Fork" }, fields, ({ step, path, value, newGraph }) =>
		act("fork", { run, step: Number(step), path, value, newGraph: Boolean(newGraph) }));
}
