// The pane on the right: open gates, and then the selected node, the run as a whole, or the state.

import { toast } from "./actions.js";
import { byId, h, render } from "./dom.js";
import { waitsAndGates } from "./gates.js";
import { guardChangedForms } from "./guard.js";
import { badge, compact, count, duration, icon, joined, localTime, markedCost, notice, number, section, spell, tabs,
	tokens, tool, waitingFor } from "./parts.js";
import { readButton } from "./reader.js";
import { steering } from "./steering.js";
import { address, look, select, show, ui, unfold } from "./store.js";
import { block, hunks, tally, terminal } from "./text.js";

/** A field's text. That of a file is only a preview, which is not worth copying. @param {Field} f */
const copyable = (f) => h("div.copyable", {}, block(f.text, f.form),
	!f.file && tool("copy", `Copy ${f.title}`, () => navigator.clipboard.writeText(f.text).then(() => toast("Copied"),
		() => toast("The browser does not allow copying"))));

/** @param {Field} f */
const titled = (f, open = !f.folded) => section(f.title, copyable(f), open, [h("small", {}, f.note), readButton(f)]);

/** @param {Lead} lead */
function follow({ instance, attempt, within = [] }) {
	unfold(within);
	select(instance, attempt);
}

/** @param {Lead} lead */
const link = (lead) => h("button.lead", { onclick: () => follow(lead) }, lead.title);

/** A failure's message. It may quote a terminal, and the engine writes a gate's time in UTC. @param {Failure} f */
const explanation = ({ code, message }) =>
	terminal(code === "GATE_EXPIRED" ? message.replace(/\d{4}-[\d-]+T[\d:.]+Z/, localTime) : message);

/** @param {Lead} [cause] */
const causedBy = (cause) => cause && h("p.cause", {}, "Go to ", link(cause));

/** @param {Part} p @param {number} i @param {Attempt} a */
function part(p, i, a) {
	if (p.kind === "error") { // folded, since the attempt has often outlasted it
		return h("details.call", { "data-key": i, "data-status": "handled" },
			h("summary", {}, icon("agent"), h("b", {}, "The reply broke off"), h("code", {}, p.model),
				h("span.mark", {}, icon("handled"))),
			block(p.text));
	}
	if (p.kind !== "tool") {
		const title = joined(p.kind, p.model !== a.model && p.model);
		return h("div.said", {}, h("h4", {}, title, readButton({ title, text: p.text })), block(p.text));
	}
	let status = p.failed ? "failed" : "completed";
	if (p.unfinished) status = a.status === "running" ? "running" : "cancelled";
	const subject = p.subject ?? p.arguments?.slice(0, 200).replace(/^\{\s*|\s*\}$/g, "");
	return h("details.call", { "data-key": i, "data-status": status },
		h("summary", {}, icon("tool"), h("b", {}, p.tool), h("code", {}, subject), p.diff && tally(p.diff),
			h("span.mark", {}, icon(status))),
		p.command && block(p.command, "source"),
		p.diff ? hunks(p.diff) : p.arguments && block(p.arguments, "json"),
		p.text && block(p.text, "terminal"));
}

/** @param {Fault} f */
const fault = (f) => notice("waiting", joined(f.code, localTime(f.at)),
	[f.message, f.until !== undefined && `\nWait until ${localTime(f.until)}`]);

/** @param {Detail} d @param {Attempt} a */
const pager = (d, a) => h("div.pager", {},
	tool("previous", "Earlier attempt", () => select(ui.node, a.index - 1), a.index === 0),
	h("div", {},
		h("b", {}, `Visit ${number(a.visit)}, attempt ${a.attempt}`),
		h("small", {}, joined(`${number(a.index + 1)} of ${number(d.attempts)}`, spell(a.status),
			duration(a.ms), a.usage.costUsd && markedCost(a.usage), a.model))),
	tool("next", "Later attempt", () => select(ui.node, a.index + 2 === d.attempts ? null : a.index + 1),
		a.index + 1 === d.attempts));

/** What an attempt was given, did and gave. @param {Detail} d @param {Attempt} a */
function attempt(d, a) {
	const parts = a.parts.map((p, i) => part(p, i, a));
	return [
		a.faults && section("Faults of providers", a.faults.map(fault), false,
			h("small", {}, a.faults.length)),
		a.asked.map((f) => titled(f)),
		parts.length > 0 && section("Conversation", h("div.parts", { "data-tail": a.status === "running" }, parts)),
		a.live && section("Live", d.kind === "command"
			? h("pre.block.live.code", { "data-tail": true }, terminal(a.live))
			: h("pre.block.live.prose", { "data-tail": true }, a.live)),
		a.gave.map((f) => titled(f)),
		a.writes.length > 0 && section("Writes", a.writes.map((f) =>
			h("div.entry", {}, h("code", {}, f.title),
				a.gave.some((given) => given.text === f.text)
					? h("small", {}, " ← the output") : [readButton(f), copyable(f)]))),
	];
}

const pageSize = 200;

/** The items of a forEach. @param {Detail} d */
function items(d) {
	const all = Array.from(d.cells ?? "",
		(digit, index) => ({ index, status: d.statuses?.[digit.charCodeAt(0) - 48] ?? "" }));
	const chosen = d.items?.[ui.itemStatus] ? all.filter((item) => item.status === ui.itemStatus) : all;
	const page = Math.min(ui.itemPage, Math.floor((chosen.length - 1) / pageSize));
	const each = d.instance;
	/** @param {number} index */
	const open = (index) => {
		const instance = `${each}[${index}]`;
		const attempt = d.cellAttempts?.[index] ?? -1;
		if (d.nests) unfold([instance]);
		select(instance, attempt < 0 ? null : attempt);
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

/** The nodes of a subgraph, as ways to select them. @param {Lead[]} nodes */
function inside(nodes) {
	return section("Inside", h("div.filters", {}, nodes.map(({ instance, title, status = "", attempt }) =>
		h("button.badge", { "data-status": status, title: spell(status), onclick: () => select(instance, attempt) },
			icon(status), title))));
}

/** The work that is missing from a run, a forEach or a subgraph. @param {Detail} d */
function gaps({ failures = [], failureCount = 0, status = "completed" }) {
	/** @param {Gap} g */
	const gap = (g) => h("div.gap", {}, notice("handled", joined(g.code, g.allowed && "allowed by the graph"),
		[link(g), g.item && ` (${g.item})`, ": ", explanation(g)]));
	return section(count(failureCount, status.startsWith("completed") ? "gap" : "failure"), [
		failures.map(gap),
		failureCount > failures.length && h("p", {}, `and ${number(failureCount - failures.length)} more`),
	]);
}

/** What has gone wrong with the run or the graph as a whole. @param {Detail} [d] */
function troubles(d) {
	const { frame, preview } = ui;
	const error = frame?.error && { code: frame.errorCode ?? "", message: frame.error };
	return [
		frame?.problem && notice("failed", frame.problem.code, frame.problem.message),
		error && notice("failed", error.code, [causedBy(d?.cause), explanation(error)]),
		frame?.flaggedBy && notice("failed", "Flagged by failIf", frame.flaggedBy),
		frame?.warnings?.slice(0, 50).map((w) => notice("handled", w.code, w.message)),
		preview?.findings.slice(0, 100).map((f) => h("div.finding", {},
			notice(f.level === "error" ? "failed" : "handled", f.title, [f.message, f.excerpt && block(f.excerpt)]))),
		preview?.findings.length === 0 && !ui.node &&
			notice("completed", "No errors or warnings", "The graph is drawn again whenever its file is saved."),
	];
}

/** Why the attempt that is shown has failed, or else why its node does not go on. @param {Detail} d */
function setback({ shown, status = "", reason, until, cause }) {
	if (until) return notice("waiting", waitingFor("a model", until), reason);
	if (shown?.error) return notice(shown.status, shown.error.code, [causedBy(cause), explanation(shown.error)]);
	return reason && notice(status, spell(status), reason);
}

/** @param {Field} f */
const about = (f) => [h("dt", {}, f.title), h("dd", {}, f.form === "time" ? localTime(f.text) : f.text)];

/** @param {Detail} d */
function details(d) {
	const whole = d.kind === "run";
	const usage = d.shown?.usage;
	return [
		!whole && h("div.trail", {}, [{ instance: "", title: ui.graph ? "Graph" : "Run" }, ...d.trail].map((outer) =>
			[h("button", { onclick: () => select(outer.instance) }, outer.title), icon("next")])),
		h("div.heading", { "data-kind": d.kind }, h("span.kind", {}, icon(d.kind)), h("h2", {}, d.title),
			d.status && badge(d.status)),
		d.caption && h("p", {}, d.caption),
		d.status && h("p.facts", {}, joined(
			d.kind, d.model, d.ms && duration(d.ms), d.costUsd && markedCost(d),
			d.attempts === 1 && usage?.turns && `${compact(tokens(usage))} tokens in ${count(usage.turns, "turn")}`,
			(d.visits ?? 0) > 1 && count(d.visits ?? 0, "visit"),
			d.shown?.recall ?? (d.reused && `${number(d.reused)} reused`))),
		d.shown && d.attempts > 1 && pager(d, d.shown),
		(whole || ui.graph) && troubles(d),
		setback(d),
		steering(d),
		d.cells && items(d),
		d.failures && gaps(d),
		d.inside && inside(d.inside),
		d.fields.map((f) => titled(f)),
		d.shown && attempt(d, d.shown),
		whole
			? d.settings.length > 0 && section("About", h("dl", {}, d.settings.map(about)))
			: d.settings.map((f) => titled(f, !d.shown || !f.form)),
	];
}

/** @param {Entry} e */
function value(e, step = ui.step) {
	if (!e.large) return copyable(e);
	const href = address("/api/state", { run: ui.run, step, scope: ui.scope, ms: ui.ms, whole: 1, key: e.path });
	return h("a.block", { href, target: "_blank" }, `Open all ${count(e.bytes, "byte")}`);
}

/** @param {StateView} s */
function state(s) {
	return [
		h("div.heading", {}, h("h2", {}, s.step ? `State after step ${number(s.step)}` : "State at the start")),
		ui.scope && h("p", {}, `of ${ui.frame?.slider.title}`),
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
				h("small", {}, ` ${count(e.bytes, "byte")}`), readButton(e), value(e))),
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
		h("div.scroll", { role: "tabpanel", "data-key": showsState ? "" : `${ui.run} ${detail?.instance}` },
			showsState ? ui.state && state(ui.state) : detail ? details(detail) : troubles()));
	guardChangedForms();
}
