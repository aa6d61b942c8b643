// What can be done to the selected node while it works: a message for its agent, and a stop.

import { steer, stopNode } from "./actions.js";
import { h } from "./dom.js";
import { draft, drafted, dropDrafts, keyOf } from "./drafts.js";
import { submitOnControlEnter } from "./forms.js";
import { icon, joined, section } from "./parts.js";
import { show, ui } from "./store.js";
import { block } from "./text.js";

/** The keys of the boxes whose message is on its way. @type {Set<string>} */
const sending = new Set();

/** @param {Steer} message */
const sent = ({ text, by, read }) =>
	h("div.said.steered", {}, h("h4", {}, joined(by, read ? "read" : "not read yet")), block(text));

/** @param {Detail} d */
export function steering({ instance, title, controls: { agent, canStop } = {}, shown }) {
	const { run } = ui;
	const key = `steer ${run} ${instance}`;
	/** @param {SubmitEvent & {target: HTMLFormElement}} event */
	const onsubmit = async (event) => {
		event.preventDefault();
		const box = /** @type {HTMLTextAreaElement} */ (event.target.querySelector("textarea"));
		if (!agent || sending.has(key)) return;
		sending.add(key);
		const text = box.value;
		if ((await steer(run, agent, text)) && box.value === text) {
			box.value = "";
			dropDrafts(key);
		}
		sending.delete(key);
		show({});
	};
	// A message that came too late stays, so that it can be copied.
	const hasBox = Boolean(agent || draft(keyOf(key, "message")));
	const box = { rows: 2, required: true, dir: "auto", "aria-label": "Message", placeholder: "Write to the agent" };
	return [
		(hasBox || canStop) && h("form.steer", { "data-key": key, onsubmit, onkeydown: submitOnControlEnter },
			hasBox && h("textarea", { ...drafted(key, "message"), ...box }),
			h("div.buttons", {},
				hasBox && h("small", {}, agent ? "It is read before the next turn." : "No agent is at work here now."),
				canStop && h("button.button", { id: "stop", "data-key": "stop", type: "button",
					onclick: () => stopNode(run, instance, title) }, icon("cancelled"), "Stop"),
				hasBox && h("button.button.primary", { disabled: !agent }, "Steer"))),
		shown?.steers && section("Messages", shown.steers.map(sent)),
	];
}
