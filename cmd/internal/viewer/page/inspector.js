// The pane on the right: open gates, and then the selected node, the run as a whole, or the state.

import { toast } from "./actions.js";
import { byId, h, render } from "./dom.js";
import { waitsAndGates } from "./gates.js";
import { guardChangedForms } from "./guard.js";
import { badge, block, compact, cost, count, duration, icon, joined, markedCost, notice, number, section, spell, tabs,
	tokens, tool } from "./parts.js";
import { address, look, select, show, ui } from "./store.js";

/** @param {Field} f */
const copyable = (f) => h("div.copyable", {}, block(f.text, f.json),
	tool("copy", `Copy ${f.title}`, () => navigator.clipboard.writeText(f.text).then(() => toast("Copied"),
		() => toast("The browser does not allow copying"))));

/** @param {Field} f */
const titled = (f, open = !f.folded) => section(f.title, copyable(f), open);

/** @param {Part} p @param {number} i */
function part(p, i) {
	if (p.kind === "error") return notice("failed", "The reply broke off", p.text);
	if (p.kind !== "tool") return h("div.said", {}, p.kind !== "reply" && h("h4", {}, p.kind), block(p.text));
	let status = p.failed ? "failed" : "completed";
	if (p.unfinished) status = ui.detail?.shown?.status === "running" ? "running" : "cancelled";
	return h("details.call", { "data-key": i, "data-status": status },
		h("summary", {}, icon("tool"), h("b", {}, p.tool),
			h("code", {}, p.arguments?.slice(0, 200).replace(/^\{\s*|\s*\}$/g, "")), h("span.mark", {}, icon(status))),
		block(p.arguments ?? "", true),
		p.text && block(p.text));
}

/** @param {Detail} d @param {Attempt} a */
function attempt(d, a) {
	return [
		d.attempts > 1 && h("div.pager", {},
			tool("previous", "Earlier attempt", () => select(ui.node, a.index - 1), a.index === 0),
			h("div", {},
				h("b", {}, `Visit ${number(a.visit)}, attempt ${a.attempt}`),
				h("small", {}, joined(`${number(a.index + 1)} of ${number(d.attempts)}`, spell(a.status),
					duration(a.ms), a.usage.costUsd && markedCost(a.usage), a.model))),
			tool("next", "Later attempt", () => select(ui.node, a.index + 2 === d.attempts ? null : a.index + 1),
				a.index + 1 === d.attempts)),
		a.error && notice(a.status, a.error.code, a.error.message),
		a.asked.map((f) => titled(f)),
		a.parts.length > 0 &&
			section("Conversation", h("div.parts", { "data-tail": a.status === "running" }, a.parts.map(part))),
		a.live && section("Live", h("pre.block.live", { "data-tail": true }, a.live)),
		a.gave.map((f) => titled(f)),
		a.writes.length > 0 && section("Writes", a.writes.map((f) =>
			h("div.entry", {}, h("code", {}, f.title),
				a.gave[0]?.text === f.text ? h("small", {}, " ← the output") : copyable(f)))),
	];
}

const pageSize = 200;

/** The items of a forEach. @param {Detail} d */
function items(d) {
	const all = Array.from(d.cells ?? "",
		(digit, index) => ({ index, status: d.statuses?.[digit.charCodeAt(0) - 48] ?? "" }));
	const chosen = d.items?.[ui.itemStatus] ? all.filter((item) => item.status === ui.itemStatus) : all;
	const page = Math.min(ui.itemPage, Math.floor((chosen.length - 1) / pageSize));
	const each = d.trail[d.trail.length - 1];
	/** @param {number} index */
	const open = (index) => {
		if (d.nests) ui.open = [...ui.open.filter((name) => !name.startsWith(`${each}[`)), `${each}[${index}]`];
		select(`${each}[${index}]`);
	};
	return section(count(all.length, "item"), [
		h("div.filters", {}, Object.entries(d.items ?? {}).map(([status, n]) => h("button.badge", {
			"data-status": status, "aria-pressed": status === ui.itemStatus,
			onclick: () => show({ itemStatus: status === ui.itemStatus ? "" : status, itemPage: 0 }),
		}, `${number(n)} ${spell(status)}`))),
		h("div.cells", {}, chosen.slice(page * pageSize, (page + 1) * pageSize).map(({ index, status }) =>
			h("button", { "data-status": status, "aria-label": `Item ${index}, ${spell(status)}`,
				onclick: () => open(index) }, index))),
		chosen.length > pageSize && h("div.pager", {},
			tool("previous", "Earlier items", () => show({ itemPage: page - 1 }), page === 0),
			h("div", {}, `Page ${page + 1} of ${Math.ceil(chosen.length / pageSize)}`),
			tool("next", "Later items", () => show({ itemPage: page + 1 }), (page + 1) * pageSize >= chosen.length)),
	]);
}

/** The nodes of a subgraph, as ways to select them. @param {Inner[]} nodes */
const inside = (nodes) => section("Inside", h("div.filters", {}, nodes.map(({ instance, title, status }) =>
	h("button.badge", { "data-status": status, title: spell(status), onclick: () => select(instance) }, icon(status),
		title))));

const mostGaps = 50;

/** The work that a completed run lacks. @param {Gap[]} all */
function gaps(all) {
	/** @param {Gap} g */
	const gap = (g) => h("div.gap", {}, notice("handled", joined(g.code, g.allowed && "allowed by the graph"), [
		h("button", { onclick: () => select(g.instance) }, g.instance),
		g.item !== undefined && ` (${JSON.stringify(g.item).slice(0, 200)})`,
		`: ${g.message}`,
	]));
	return section(count(all.length, "gap"), [
		all.slice(0, mostGaps).map(gap),
		all.length > mostGaps && h("p", {}, `and ${number(all.length - mostGaps)} more`),
	]);
}

/** What has gone wrong with the run or the graph as a whole. */
function troubles() {
	const { frame, preview } = ui;
	return [
		frame?.problem && notice("failed", frame.problem.code, frame.problem.message),
		frame?.error && notice("failed", frame.errorCode ?? "", frame.error),
		frame?.flaggedBy && notice("failed", "Flagged by failIf", frame.flaggedBy),
		frame?.gaps && gaps(frame.gaps),
		frame?.warnings?.slice(0, 50).map((w) => notice("handled", w.code, w.message)),
		preview?.findings.slice(0, 100).map((f) => h("div.finding", {},
			notice(f.level === "error" ? "failed" : "handled", f.title, [f.message, f.excerpt && block(f.excerpt)]))),
		preview?.findings.length === 0 && !ui.node &&
			notice("completed", "No errors or warnings", "The graph is drawn again whenever its file is saved."),
	];
}

/** @param {Detail} d */
function details(d) {
	const whole = d.kind === "run";
	const usage = d.shown?.usage;
	return [
		!whole && h("div.trail", {}, ["", ...d.trail.slice(0, -1)].map((name) =>
			[h("button", { onclick: () => select(name) }, name || (ui.graph ? "Graph" : "Run")), icon("next")])),
		h("div.heading", { "data-kind": d.kind }, h("span.kind", {}, icon(d.kind)), h("h2", {}, d.title),
			d.status && badge(d.status)),
		d.caption && h("p", {}, d.caption),
		d.status && h("p.facts", {}, joined(
			d.kind, d.shown?.model, d.ms && duration(d.ms), d.costUsd && cost(d.costUsd),
			d.attempts === 1 && usage?.turns && `${compact(tokens(usage))} tokens in ${count(usage.turns, "turn")}`,
			(d.visits ?? 0) > 1 && count(d.visits ?? 0, "visit"))),
		(whole || ui.graph) && troubles(),
		d.reason && d.reason !== d.shown?.error?.message && notice(d.status ?? "", spell(d.status ?? ""), d.reason),
		d.cells && items(d),
		d.inside && inside(d.inside),
		d.fields.map((f) => titled(f)),
		d.shown && attempt(d, d.shown),
		whole
			? d.settings.length > 0 &&
				section("About", h("dl", {}, d.settings.map((f) => [h("dt", {}, f.title), h("dd", {}, f.text)])))
			: d.settings.map((f) => titled(f, !d.shown || !f.json)),
	];
}

/** @param {Entry} e */
function value(e, step = ui.step) {
	if (!e.large) return copyable(e);
	const href = address("/api/state", { run: ui.run, step, ms: ui.ms, whole: 1, key: e.path });
	return h("a.block", { href, target: "_blank" }, `Open all ${count(e.bytes, "byte")}`);
}

/** @param {StateView} s */
function state(s) {
	return [
		h("div.heading", {}, h("h2", {}, s.step ? `State after step ${number(s.step)}` : "State at the start")),
		section("Changes", [
			s.changes.map(({ before, after }) => h("div.entry", {},
				h("code", {}, (after ?? before)?.title),
				before && h("div.before", { "aria-label": "Before" }, value(before, s.step - 1)),
				after && h("div.after", { "aria-label": "After" }, value(after)))),
			s.changes.length === 0 && h("p", {}, "This step changed nothing."),
			s.moreChanges > 0 && h("p", {}, `and ${number(s.moreChanges)} more`),
		]),
		section("State", [
			s.members.map((e) => h("div.entry", { "data-key": e.title }, h("code", {}, e.title),
				h("small", {}, ` ${count(e.bytes, "byte")}`), value(e))),
			s.moreMembers > 0 && h("p", {}, `and ${number(s.moreMembers)} more`),
		]),
	];
}

export function drawInspector() {
	const { frame, detail } = ui;
	const showsState = frame && ui.inspectorTab === "State";
	render(byId("inspector"),
		frame && waitsAndGates(frame),
		frame && tabs(["Details", "State"], ui.inspectorTab, (inspectorTab) => look({ inspectorTab })),
		h("div.scroll", { role: "tabpanel", "data-key": showsState ? "" : `${ui.run} ${detail?.trail}` },
			showsState ? ui.state && state(ui.state) : detail ? details(detail) : troubles()));
	guardChangedForms();
}
