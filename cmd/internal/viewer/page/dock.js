// The pane at the bottom: the step slider, the timeline and the log.

import { byId, h, render } from "./dom.js";
import { compact, count, duration, icon, joined, localTime, markedCost, number, spell, tabs, tool } from "./parts.js";
import { goToStep, look, position, select, show, toggleReplay, toggleScope, ui } from "./store.js";

/** Leads into the steps of the selected subgraph, or back to those of the run. @param {Slider} slider */
function scopeSwitch({ title }) {
	const within = ui.detail?.status !== "pending" && ui.detail?.subgraphs;
	const attributes = { id: "scope", "aria-pressed": Boolean(ui.scope), onclick: toggleScope };
	if (ui.scope) return h("button.badge", { ...attributes, title: "Leave the subgraph" }, title, icon("close"));
	return within && h("button.badge", { ...attributes, title: "Step through the subgraph" }, "Step inside");
}

/** @param {Slider} slider */
function controls(slider) {
	const { first, last } = slider;
	const at = position();
	const present = ui.step === null && ui.ms === null;
	const speeds = [0.25, 1, 4, 16, 64];
	const label = present ? "Latest" : `Step ${number(at)} of ${number(last)}`;
	return h("div.controls", {},
		tabs(["Timeline", "Log"], ui.dockTab, (dockTab) => look({ dockTab })),
		tool(ui.playing ? "interrupted" : "play", ui.playing ? "Pause" : "Replay", toggleReplay),
		h("button.tool.speed", { title: "Replay speed",
			onclick: () => show({ speed: speeds[(speeds.indexOf(ui.speed) + 1) % speeds.length] }) }, `${ui.speed}×`),
		scopeSwitch(slider),
		tool("previous", "Previous step", () => goToStep(at - 1), at === first),
		h("input", {
			id: "step", type: "range", min: first, max: last + 1, value: at,
			"aria-label": "Step", "aria-valuetext": label,
			style: `--share:${(100 * (at - first)) / (last + 1 - first)}%`,
			oninput: (event) => goToStep(event.target.valueAsNumber),
		}),
		tool("next", "Next step", () => goToStep(at + 1), present),
		h("button.position", { title: "Go to the latest", disabled: present, onclick: () => goToStep(null) }, label));
}

/** Returns round times from 0 up to ms. @param {number} ms */
function ticks(ms) {
	const gaps = [1, 2, 5, 10, 20, 50, 100, 200, 500,
		...[1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600].map((s) => s * 1000)];
	const gap = gaps.find((g) => ms / g <= 5) ?? ms / 5;
	return Array.from({ length: Math.ceil((ms * 0.9) / gap) }, (_, i) => i * gap);
}

/** @param {Timeline} t @param {Frame} f */
function timeline(t, f) {
	/** @param {number} ms */
	const share = (ms) => `${(100 * ms) / Math.max(t.ms, 1)}%`;
	const dearest = Math.max(...t.rows.map((r) => r.costUsd ?? 0));
	const playhead = (ui.step !== null || ui.ms !== null) && `--at:${share(f.atMs)}`;
	/** @param {Bar} b */
	const bar = (b) => h("i", {
		"data-status": b.status, style: `left:${share(b.from)};width:${share(b.to - b.from)}`,
		title: joined(b.count > 1 && count(b.count, "attempt"), spell(b.status), duration(b.to - b.from),
			b.costUsd && markedCost(b), b.model),
		onclick: () => select(b.instance, b.index),
	});
	return h("div.timeline", { style: playhead || "", class: t.rows.some((r) => r.subscriptionUsd) && "marked" },
		h("div.row.axis", {}, h("span", {}, "Node"),
			h("div.ticks", {}, ticks(t.ms).map((ms) =>
				h("span", { style: `left:${share(ms)}` }, ms ? duration(ms).replace(/\.0| 0 [sm]$/, "") : "0"))),
			["Time", "Tokens", "Cost"].map((title) => h("span.sum", {}, title))),
		t.rows.map((r) => h("div.row", { "data-key": r.instance, "aria-current": r.instance === ui.node },
			h("button.name", { title: r.title, onclick: () => select(r.instance) }, r.title,
				r.attempts > 1 && h("small", {}, ` ×${number(r.attempts)}`),
				r.reused && h("small", {}, r.attempts > 1 ? `, ${number(r.reused)} reused` : " reused")),
			h("div.lanes", { style: `--lanes:${r.lanes.length}` },
				r.lanes.map((lane) => h("div", { class: lane.length > 30 ? "dense" : null }, lane.map(bar)))),
			h("span.sum", {}, duration(r.ms)),
			h("span.sum", {}, r.tokens ? compact(r.tokens) : "–"),
			h("span.sum.money", { style: `--share:${dearest ? (100 * (r.costUsd ?? 0)) / dearest : 0}%` },
				r.costUsd ? markedCost(r) : "–"))),
		t.more > 0 && h("p", {}, `and ${count(t.more, "more node")}`));
}

const clock = new Intl.DateTimeFormat("en-GB",
	{ hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

/** @param {Line} l */
const line = (l) => h("div.event", { "data-key": l.seq, "data-type": l.type },
	h("time", {}, clock.format(l.time)),
	h("span.type", {}, l.type.replace("_", " ")),
	h("span", {}, l.name && h("button", { onclick: () => select(l.instance ?? "") }, l.name),
		l.until && `until ${localTime(l.until)}: `, l.text));

export function drawDock() {
	const f = ui.frame;
	render(byId("dock"), f && [
		controls(f.slider),
		ui.dockTab === "Log"
			? h("div.scroll", { "data-key": "log", "data-tail": true, role: "tabpanel" }, ui.log.map(line))
			: h("div.scroll", { role: "tabpanel" }, ui.timeline && timeline(ui.timeline, f)),
	]);
}
