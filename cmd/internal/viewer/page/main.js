// The frame of the page: the lists, the header, the keys and the address.

import { ask, cancel, deleteRun, fork, rerun, resume, retryFailed, start } from "./actions.js";
import { drawCanvas, fit, step, zoom } from "./canvas.js";
import { drawDock } from "./dock.js";
import { byId, h, keepingTails, render } from "./dom.js";
import { drawInspector } from "./inspector.js";
import { badge, compact, cost, count, duration, icon, joined, markedCost, number, spell, tabs, tokens, tool,
	waitingFor } from "./parts.js";
import { anchor, changes, get, goToStep, listen, look, position, refreshCatalog, refreshList, select, show,
	toggleReplay, ui, visit } from "./store.js";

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
	return h("a.item", { "data-key": r.runId, "data-status": standing, href: anchor("run", r.runId),
		"aria-current": r.runId === ui.run },
		h("span.mark", { role: "img", title: spell(standing), "aria-label": spell(standing) }, icon(standing)),
		h("b", {}, r.graphName || r.runId),
		h("time", { title: new Date(r.updatedAt).toLocaleString() }, ago(r.updatedAt)),
		h("small", {}, joined(/^[\da-f-]{36}$/.test(r.runId) ? r.runId.slice(0, 8) : r.runId,
			count(fresh?.step ?? r.step, "step"), spent.costUsd && markedCost(spent), r.rehearsal && "rehearsal",
			r.waitsFor && waitingFor(r.waitsFor, r.waitsUntil ?? 0))));
}

/** @param {Partial<typeof ui>} change */
function relist(change) {
	show(change);
	if (ui.sideTab === "Runs") refreshList(true);
	else refreshCatalog();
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
	render(byId("sidebar"),
		h("div.brand", {},
			h("a", { href: "#newest", title: "Follow the newest run" },
				h("img", { src: "icon.svg", alt: "" }), "pi-graph"),
			h("button.button", { id: "new", onclick: start }, icon("plus"), "New run")),
		tabs(["Runs", "Graphs"], ui.sideTab, (sideTab) => relist({ sideTab })),
		h("input", { id: "search", type: "search", placeholder: "Filter", "aria-label": "Filter",
			oninput: (event) => relist({ search: event.target.value, limit: 100 }) }),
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
	const live = f?.liveness === "live";
	const hasFailures = f?.warnings?.some((w) => w.code !== "JOIN_NOT_REACHED");
	const onlyWaits = f?.status === "interrupted" && !f.waits && !f.interrupts?.some((g) => g.expiresAt);
	const canResume = !live && f?.status !== "completed" && !f?.problem;
	document.title = joined(f && `${f.graphName} (${spell(f.standing)})`, preview?.name, "pi-graph");
	render(byId("header"),
		f && [
			h("div.subject", {}, h("h1", {}, f.graphName), h("small", {}, f.runId)),
			badge(f.standing),
			hasFailures && f.standing === "completed" &&
				h("span.badge", { "data-status": "handled" }, icon("handled"), "with failures"),
			f.rehearsal && h("span.badge", { "data-status": "queued" }, "rehearsal"),
			h("dl.totals", {}, total("Steps", number(f.step)), total("Time", duration(f.ms)),
				total("Tokens", compact(tokens(f.usage))), total("Cost", markedCost(f.usage)),
				f.reuse && total("Reused", number(f.reuse.reused)), f.reuse && total("Saved", cost(f.reuse.savedUsd)),
				f.inheritedUsage && total("Own cost", cost(f.usage.costUsd - f.inheritedUsage.costUsd))),
			!live && action("delete", "delete", "Delete", deleteRun),
			action("fork", "fork", "Fork", fork),
			!live && action("rerun", "play", "Rerun", rerun),
			live && action("cancel", "cancelled", "Cancel", cancel),
			!live && hasFailures && action("retry", "play", "Retry failed", retryFailed),
			canResume && action("resume", "play", onlyWaits ? "Settings" : "Resume", resume, f.gates === 0),
		],
		preview && [
			h("div.subject", {}, h("h1", {}, preview.name), h("small", {}, preview.file)),
			h("span.badge", { "data-status": preview.valid ? "completed" : "failed" },
				preview.valid ? "valid" : "invalid"),
			h("div.totals"),
			preview.valid && action("run", "play", "Run", start, true),
		]);
}

function drawOverlay() {
	const { refusal, preview } = ui;
	const picture = ui.frame?.picture ?? preview?.picture;
	/** @param {string} title @param {Content[]} content */
	const empty = (title, ...content) => h("div.empty", {}, icon("graph"), h("h2", {}, title), content);
	const note = picture?.note || (preview?.valid === false && "This is the last version that had no errors.") ||
		(ui.step !== null && `After step ${number(ui.step)}`);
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
	["Select the whole run", { Escape: () => select("") }],
	["Previous and next step", { "[": () => goToStep(position() - 1), "]": () => goToStep(position() + 1) }],
	["Replay", { p: toggleReplay }],
	["Details or state", { s: () => look({ inspectorTab: ui.inspectorTab === "State" ? "Details" : "State" }) }],
	["Zoom in, zoom out and fit", { "+": () => zoom(1.25), "-": () => zoom(0.8), 0: () => fit() }],
	["Next and previous run", { j: () => turnRun(1), k: () => turnRun(-1) }],
	["Filter the list", { "/": () => byId("search").focus() }],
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
	const taken = event.key.startsWith("Arrow") ? "input, textarea, select, dialog, .scroll"
		: "input:not([type=range]), textarea, select, dialog";
	if (event.ctrlKey || event.metaKey || event.altKey || target.closest(taken)) return;
	const key = event.key === "=" ? "+" : event.key;
	const act = keys.find(([, group]) => Object.hasOwn(group, key))?.[1][key];
	if (act) event.preventDefault();
	act?.();
});

let due = false;
changes.addEventListener("change", () => {
	if (due) return;
	due = true;
	requestAnimationFrame(() => keepingTails(() => {
		due = false;
		for (const draw of [drawSidebar, drawHeader, drawDock, drawInspector, drawOverlay, drawCanvas]) draw();
	}));
});

async function route() {
	const hash = new URLSearchParams(location.hash.slice(1));
	const { run, graph } = hash.size ? Object.fromEntries(hash) : await get("home").catch(() => ({}));
	visit(run ?? "", graph ?? "");
	if (graph) relist({ sideTab: "Graphs" });
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", listen);
setInterval(() => document.hidden || refreshList(), 2000);
route();
