// The top of the pane on the right: what a run waits for, and its open gates.

import { answerGate, submitOnControlEnter } from "./actions.js";
import { h } from "./dom.js";
import { icon, localTime, notice, number, waitingFor } from "./parts.js";

const answerBox = { name: "answer", rows: 3, required: true, "aria-label": "Answer", placeholder: "Text or JSON" };

/** @param {Gate} g @param {Frame} frame */
function gate(g, frame) {
	/** @param {SubmitEvent & {target: HTMLFormElement}} event */
	const onsubmit = (event) => {
		event.preventDefault();
		answerGate(frame.runId, g, String(new FormData(event.target, event.submitter).get("answer")));
	};
	/** @param {string} value */
	const choice = (value, label = value, primary = false) =>
		h("button.button", { name: "answer", value, class: primary ? "primary" : null }, label);
	const key = `${frame.runId} ${g.id}`;
	return h("form.gate", { "data-key": key, "data-guarded": true, onsubmit, onkeydown: submitOnControlEnter },
		h("h3", {}, icon("human"), `${frame.titles[g.instance]} asks`),
		h("div.question", {}, g.prompt),
		g.earlier !== undefined && h("p", {}, `The earlier answer: ${JSON.stringify(g.earlier)}`),
		h("fieldset", {},
			g.kind === "confirm" && [choice("yes", "Yes", true), choice("no", "No")],
			g.kind === "select" && g.options?.map((option) => choice(option)),
			g.kind === "input" && [h("textarea", answerBox), h("button.button.primary", {}, "Answer")]),
		g.expiresAt && h("p", {}, `Open until ${localTime(g.expiresAt)}`));
}

/** @param {Frame} frame */
export function waitsAndGates(frame) {
	const gates = frame.interrupts ?? [];
	return [
		frame.waits && h("div.gates", { id: "waits", "data-key": "waits" }, frame.waits.map((w) =>
			notice("waiting", waitingFor(w.model, w.until), `${w.message} [${w.code}]`))),
		gates.length > 0 && h("div.gates", {}, gates.map((g) => gate(g, frame)),
			frame.gates > gates.length && h("p", {}, `${number(frame.gates - gates.length)} more are open.`)),
	];
}
