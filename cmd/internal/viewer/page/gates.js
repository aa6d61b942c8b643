// The top of the pane on the right: what has come of the last action, what a run waits for, and its open gates.

import { answerGate } from "./actions.js";
import { h } from "./dom.js";
import { draft, drafted, dropDrafts, keyOf } from "./drafts.js";
import { submitOnControlEnter } from "./forms.js";
import { icon, joined, localTime, notice, number, waitingFor } from "./parts.js";
import { show, ui } from "./store.js";
import { block } from "./text.js";

const answerBox = { rows: 3, required: true, dir: "auto", "aria-label": "Answer", placeholder: "Text or JSON" };

/** @param {Gate} g */
const msLeft = (g) => (g.expiresAt ? Date.parse(g.expiresAt) - Date.now() : Infinity);

/** @param {Gate} g @param {string} key */
function answers(g, key) {
	/** @param {string} value */
	const choice = (value, label = value, primary = false) =>
		h("button.button", { name: "answer", value, class: primary ? "primary" : null }, label);
	return [
		h("fieldset", {},
			g.kind === "confirm" && [choice("yes", "Yes", true), choice("no", "No")],
			g.kind === "select" && g.options?.map((option) => choice(option)),
			g.kind === "input" &&
				[h("textarea", { ...drafted(key, "answer"), ...answerBox }), h("button.button.primary", {}, "Answer")]),
		g.expiresAt && h("p", {}, `Open until ${localTime(g.expiresAt)}`),
	];
}

/** An answer that came too late stays, so that it can be copied. @param {Gate} g @param {string} [typed] */
const expired = (g, typed) => [
	h("p.expired", {},
		`The time to answer ran out at ${localTime(g.expiresAt ?? "")}. Resume goes on without an answer.`),
	typed && block(typed),
];

/** @param {Gate} g @param {Frame} frame */
function gate(g, { runId, titles }) {
	const key = `gate ${runId} ${g.id}`;
	/** @param {SubmitEvent & {target: HTMLFormElement}} event */
	const onsubmit = async (event) => {
		event.preventDefault();
		const answer = String(new FormData(event.target, event.submitter).get("answer"));
		if (await answerGate(runId, g, answer)) dropDrafts(key);
	};
	return h("form.gate", { "data-key": key, "data-guarded": true, onsubmit, onkeydown: submitOnControlEnter },
		h("h3", {}, icon("human"), `${titles[g.instance] ?? ui.detail?.title} asks`),
		h("div.question", {}, g.prompt),
		g.earlier !== undefined && h("p", {}, `The earlier answer: ${JSON.stringify(g.earlier)}`),
		msLeft(g) > 0 ? answers(g, key) : expired(g, draft(keyOf(key, "answer"))));
}

let expiryTimer = 0;

/** Draws the page again when the next gate expires, which a paused run cannot tell. @param {Gate[]} gates */
function awaitExpiry(gates) {
	const hourMs = 3600000; // a timer cannot be set for any length of time
	const left = gates.map(msLeft).filter((ms) => ms > 0);
	clearTimeout(expiryTimer);
	expiryTimer = setTimeout(() => show({}), Math.min(hourMs, ...left));
}

/** The gate of the selected node, and then the others that the frame has. @param {Frame} frame */
function shownGates({ interrupts = [] }) {
	const selected = ui.detail?.controls?.gate;
	return selected ? [selected, ...interrupts.filter((g) => g.id !== selected.id)] : interrupts;
}

/** @param {Frame} frame */
const news = ({ resumedInVain, said, errorCode }) => (resumedInVain || said) &&
	h("div.gates", { id: "news", "data-key": "news", role: "status" },
		resumedInVain && notice("failed", joined("The run has stopped again", errorCode),
			`It was resumed at ${localTime(resumedInVain)}, and finished nothing more.`),
		said && notice("waiting", "Notices", said));

/** @param {Frame} frame */
export function waitsAndGates(frame) {
	const gates = shownGates(frame);
	const hidden = frame.gates - gates.length;
	awaitExpiry(gates);
	return [
		news(frame),
		frame.waits && h("div.gates", { id: "waits", "data-key": "waits" }, frame.waits.map((w) =>
			notice("waiting", waitingFor(w.model, w.until), `${w.message} [${w.code}]`))),
		gates.length > 0 && h("div.gates", {}, gates.map((g) => gate(g, frame)),
			hidden > 0 && h("p", {}, `${number(hidden)} more are open. Select a node or an item to answer its gate.`)),
	];
}
