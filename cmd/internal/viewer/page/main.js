// The frame of the page: the lists, the header and the keys.

import { ask, cancel, deleteRun, fork, rerun, resume, retryFailed, start } from "./actions.js";
import { keepAddress } from "./address.js";
import { drawCanvas, fit, step, zoom } from "./canvas.js";
import { drawDock } from "./dock.js";
import { byId, h, keepingTails, render } from "./dom.js";
import { drawInspector } from "./inspector.js";
import { badge, compact, cost, count, duration, icon, joined, localTime, markedCost, number, spell, tabs, tokens, tool,
	waitingFor } from "./parts.js";
import { anchor, changes, goToStep, listen, look, position, refreshCatalog, refreshList, select, show, toggleReplay,
	toggleScope, ui } from "./store.js";

/** @param {string} time */
function ago(time) {
	const minutes = Math.floor((Date.now() - Date.parse(time)) / 60000);
	if (minutes < 60) return minutes < 1 ? "now" : `${minutes} m`;
	return minutes < 1440 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

/** @param {Listing} r */
function runRow(r) {
	const fresh = ui.frame?.runId === r.runId ? ui.frame : null;
	const [standing, spent] = [fresh?.standing ?? r.standing, fresh?.usage ?? r];
	const caveat = caveatOf(r);
	return h("a.item", { "data-key": r.runId, "data-status": standing, href: anchor("run", r.runId),
		"aria-current": r.runId === ui.run },
		h("span.mark", { role: "img", title: spell(standing), "aria-label": spell(standing) }, icon(standing)),
		h("b", {}, r.graphName || r.runId),
		h("time", { title: localTime(r.updatedAt) }, ago(r.updatedAt)),
		r.task && h("span.task", { title: r.task, dir: "auto" }, r.task),
		h("small", {}, joined(/^[\da-f-]{36}$/.test(r.runId) ? r.runId.slice(0, 8) : r.runId,
			count(fresh?.step ?? r.step, "step"), spent.costUsd && markedCost(spent), r.rehearsal && "rehearsal",
			r.reused && `${number(r.reused)} reused`)),
		caveat && h("small.caveat", { title: caveat }, caveat));
}

/** Says what is amiss with a run, or what it waits for. @param {Listing} r */
function caveatOf(r) {
	if (r.standing === "crashed" || r.standing === "stalled") return `The run has ${r.standing}`;
	if (r.waitsFor) return waitingFor(r.waitsFor, r.waitsUntil ?? 0);
	if (r.openGates) return "Waiting for an answer";
	if (r.gapCount) return count(r.gapCount, "gap");
	return r.error || (r.hasFailures && "Failures were handled");
}

/** @param {Partial<typeof ui>} change */
function relist(change) {
	show(change);
	if (ui.sideTab === "Runs") refreshList(true);
	else refreshCatalog();
}

/** @param {KeyboardEvent & {target: HTMLElement}} event */
function leaveOnEscape(event) {
	if (event.key !== "Escape") return;
	event.preventDefault(); // or the browser would clear the filter
	event.target.blur();
}

function startFiltering() {
	show({ listsOpen: !byId("search").checkVisibility() || ui.listsOpen });
	drawSidebar();
	byId("search").focus();
}

function drawSidebar() {
	const { list, catalog } = ui;
	const runs = list && [
		list.runs.map(runRow),
		list.total > list.runs.length && h("button.button", { onclick: () => relist({ limit: ui.limit + 200 }) },
			`${number(list.total - list.runs.length)} older`),
		list.total === 0 && h("p", {}, ui.search ? "No run matches." : "No runs yet."),
	];
	const graphs = catalog && [
		catalog.graphs.filter((g) => g.name.toLowerCase().includes(ui.search.toLowerCase())).map((g) =>
			h("a.item", { "data-key": g.ref, "data-status": g.valid ? "none" : "failed", href: anchor("graph", g.ref),
				"aria-current": g.ref === ui.graph },
				h("span.mark", {}, icon(g.valid ? "graph" : "failed")), h("b", {}, g.name), h("time", {}, g.scope),
				h("small", {}, g.valid ? g.description : "has errors"))),
		h("p", {}, catalog.note || (catalog.graphs.length === 0 && "No graphs were discovered.")),
	];
	byId("sidebar").classList.toggle("open", ui.listsOpen);
	render(byId("sidebar"),
		h("div.brand", {},
			h("a", { href: "#newest", title: "Follow the newest run" },
				h("img", { src: "icon.svg", alt: "" }), "pi-graph"),
			h("button.button", { id: "new", onclick: start }, icon("plus"), "New run")),
		tabs(["Runs", "Graphs"], ui.sideTab, (sideTab) => relist({ sideTab })),
		h("input", { id: "search", type: "search", placeholder: "Filter", "aria-label": "Filter",
			oninput: (event) => relist({ search: event.target.value, limit: 100 }), onkeydown: leaveOnEscape }),
		h("div.scroll", { role: "tabpanel" }, ui.sideTab === "Runs" ? runs : graphs),
		h("footer", {},
			h("span", { id: "connection", role: "status", "data-status": ui.connected ? "completed" : "failed" },
				ui.connected ? (ui.following ? "Following the newest" : "Connected") : "Reconnecting…"),
			tool("help", "Keys", help),
			tool("theme", "Light or dark", toggleTheme)));
}

/** @param {string} id @param {string} shape @param {string} label @param {() => unknown} onclick */
const action = (id, shape, label, onclick, primary = false) =>
	h("button.button", { id, "data-key": id, class: primary ? "primary" : null, onclick }, icon(shape), label);

function drawHeader() {
	const { frame: f, preview } = ui;
	/** @param {string} label @param {string} value */
	const total = (label, value) => h("div", {}, h("dt", {}, label), h("dd", {}, value));
	const live = f?.liveness === "live" || f?.starting;
	const needsAnswer = f?.status === "interrupted" && f.gates > 0 && !f.waits &&
		!f.interrupts?.some((g) => g.expiresAt);
	const canResume = (!live || f?.onlyWaits) && f?.status !== "completed" && !f?.problem;
	document.title = joined(f && `${f.graphName} (${spell(f.standing)})`, preview?.name, "pi-graph");
	render(byId("header"),
		h("span.menu", {}, tool("list", "Runs and graphs", () => show({ listsOpen: !ui.listsOpen }))),
		f && [
			h("div.subject", {}, h("h1", {}, f.graphName), h("small", {}, f.runId)),
			badge(f.standing),
			f.rehearsal && h("span.badge", { "data-status": "queued" }, "rehearsal"),
			h("dl.totals", {}, total("Steps", number(f.step)), total("Time", duration(f.ms)),
				total("Tokens", compact(tokens(f.usage))), total("Cost", markedCost(f.usage)),
				f.reuse && total("Reused", number(f.reuse.reused)), f.reuse && total("Saved", cost(f.reuse.savedUsd)),
				f.inheritedUsage && total("Own cost", cost(f.usage.costUsd - f.inheritedUsage.costUsd))),
			!live && action("delete", "delete", "Delete", deleteRun),
			action("fork", "fork", "Fork", fork),
			!live && action("rerun", "play", "Rerun", () => rerun(f.runId)),
			live && action("cancel", "cancelled", "Cancel", cancel),
			!live && f.hasFailures && action("retry", "play", "Retry failed", retryFailed),
			canResume && action("resume", "play", live || needsAnswer ? "Settings" : "Resume",
				resume, !live && !f.gates),
		],
		preview && [
			h("div.subject", {}, h("h1", {}, preview.name), h("small", {}, preview.file)),
			h("span.badge", { "data-status": preview.valid ? "completed" : "failed" },
				preview.valid ? "valid" : "invalid"),
			h("div.totals"),
			preview.valid && action("run", "play", "Run", start, true),
		]);
}

/** Says, across the page, why what is shown does not move. */
function drawBanner() {
	const f = ui.frame;
	/** @param {string} title @param {string} text */
	const say = (title, text) => render(byId("banner"), h("strong", {}, title), text);
	document.body.classList.toggle("stale", ui.connected === false);
	if (ui.connected === false) {
		say("The viewer has stopped, or cannot be reached. ",
			"This page is out of date. Run pi-graph view again, and open the address that it prints.");
	} else if (f?.liveness === "crashed") {
		say("This run has crashed. ", "Its process ended in mid-run. Finished work is kept, and Resume carries on.");
	} else if (f?.liveness === "stalled") {
		say("This run has stalled. ", `Its process, ${f.pid}, no longer responds. Resume takes the run over.`);
	} else {
		render(byId("banner"));
	}
}

function drawOverlay() {
	const { refusal, preview } = ui;
	const picture = ui.frame?.picture ?? preview?.picture;
	/** @param {string} title @param {Content[]} content */
	const empty = (title, ...content) => h("div.empty", {}, icon("graph"), h("h2", {}, title), content);
	const note = picture?.note || (preview?.valid === false && "This is the last version that had no errors.") ||
		(ui.step !== null && joined(`After step ${number(ui.step)}`, ui.frame?.slider.title));
	render(byId("overlay"),
		picture && [
			h("div.zoom", {}, tool("plus", "Zoom in", () => zoom(1.25)), tool("minus", "Zoom out", () => zoom(0.8)),
				tool("fit", "Fit the graph", () => fit())),
			(refusal || note) && h("div.note", {}, refusal?.message ?? note),
		],
		!picture && refusal && empty("Nothing to draw", h("p", {}, refusal.message),
			refusal.code === "JOURNAL_MISSING" && action("resume", "play", "Resume", resume, true)),
		!picture && preview && empty("The graph has errors", h("p", {}, "It is drawn once they are mended.")),
		!refusal && ui.following && ui.list?.total === 0 && !ui.run && empty("No runs yet",
			h("p", {}, "A run appears here as soon as it starts, from this page or from any terminal."),
			action("first", "plus", "New run", start, true)));
}

function toggleTheme() {
	const root = document.documentElement.dataset;
	const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
	root.theme = dark ? "light" : "dark";
	localStorage.setItem("theme", root.theme);
}

/** @param {number} by */
function turnRun(by) {
	const runs = ui.list?.runs ?? [];
	const next = runs[runs.findIndex((r) => r.runId === ui.run) + by];
	if (next) location.hash = anchor("run", next.runId);
}

/** What keys do, in groups. @type {[string, Record<string, () => unknown>][]} */
const keys = [
	["Select a node", { ArrowLeft: () => step(-1, 0), ArrowUp: () => step(0, -1), ArrowDown: () => step(0, 1),
		ArrowRight: () => step(1, 0) }],
	["Select the whole run", { Escape: () => (ui.listsOpen ? show({ listsOpen: false }) : select("")) }],
	["Previous and next step", { "[": () => goToStep(position() - 1), "]": () => goToStep(position() + 1) }],
	["Step inside a subgraph, or leave it", { i: toggleScope }],
	["Replay", { p: toggleReplay }],
	["Details or state", { s: () => look({ inspectorTab: ui.inspectorTab === "State" ? "Details" : "State" }) }],
	["Zoom in, zoom out and fit", { "+": () => zoom(1.25), "-": () => zoom(0.8), 0: () => fit() }],
	["Next and previous run", { j: () => turnRun(1), k: () => turnRun(-1) }],
	["Filter the list", { "/": startFiltering }],
	["New run", { n: start }],
	["Light or dark", { t: toggleTheme }],
	["These keys", { "?": help }],
];

function help() {
	/** @type {Record<string, string>} */
	const names = { ArrowLeft: "←", ArrowUp: "↑", ArrowDown: "↓", ArrowRight: "→", Escape: "Esc" };
	ask("Keys", h("dl.keys", {}, keys.map(([what, group]) =>
		[h("dt", {}, what), h("dd", {}, Object.keys(group).map((key) => h("kbd", {}, names[key] ?? key)))])));
}

addEventListener("keydown", (event) => {
	const target = /** @type {Element} */ (event.target);
	const taken = event.key.startsWith("Arrow") ? "input, textarea, select, dialog"
		: "input:not([type=range]), textarea, select, dialog";
	const scrolls = event.key.startsWith("Arrow") && target.matches(".scroll, .block");
	if (event.ctrlKey || event.metaKey || event.altKey || scrolls || target.closest(taken)) return;
	const key = event.key === "=" ? "+" : event.key;
	const act = keys.find(([, group]) => Object.hasOwn(group, key))?.[1][key];
	if (act) event.preventDefault();
	act?.();
});

const panes = [drawBanner, drawSidebar, drawHeader, drawDock, drawInspector, drawOverlay, drawCanvas];
let due = false;
changes.addEventListener("change", () => {
	if (due) return;
	due = true;
	requestAnimationFrame(() => keepingTails(() => {
		due = false;
		for (const draw of panes) draw();
	}));
});

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
addEventListener("pointerdown", ({ target }) => {
	const isOutside = target instanceof Element && !target.closest("#sidebar, .menu");
	if (ui.listsOpen && isOutside) show({ listsOpen: false });
});
document.addEventListener("visibilitychange", listen);
setInterval(() => document.hidden || refreshList(), 2000);
keepAddress();
