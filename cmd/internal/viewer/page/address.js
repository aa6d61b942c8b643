// Keeps the reader's place in the address, so that a reload or a link leads back to it.

import { changes, get, refreshCatalog, show, ui, visit } from "./store.js";

/** Returns the fragment for what is shown. */
function fragment() {
	const { run, graph, node, attempt, open, step, scope } = ui;
	if (ui.following && !node && step === null && !scope && open.length === 0) return "#newest";
	const pairs = Object.entries({ run, graph, node, attempt, scope, step, open })
		.flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, String(item)]));
	return `#${new URLSearchParams(pairs.filter(([, value]) => value !== ""))}`;
}

/** The address that was last asked for. */
let latest = "";

/** Shows what an address names or, if it names nothing, what the command line did. @param {string} url */
async function follow(url) {
	latest = url;
	const named = new URLSearchParams(new URL(url).hash.slice(1));
	const home = named.size > 0 ? {} : await get("home").catch(() => ({}));
	if (url !== latest) return; // the reader has gone elsewhere meanwhile
	/** @param {string} name */
	const text = (name) => named.get(name) ?? home[name] ?? "";
	/** @param {string} name */
	const count = (name) => (/^\d{1,9}$/.test(text(name)) ? Number(text(name)) : null);
	visit({
		run: text("run"), graph: text("graph"), node: text("node"), attempt: count("attempt"),
		open: named.getAll("open"), step: count("step"), scope: text("scope"),
	});
	record(); // the last place may have been recorded over this address, before the browser told of it
	if (!ui.graph) return;
	show({ sideTab: "Graphs" });
	refreshCatalog();
}

function record() {
	const hasPlace = ui.following || ui.run || ui.graph;
	if (hasPlace && fragment() !== location.hash) history.replaceState(null, "", fragment());
}

let timer = 0;

/** Browsers refuse to have the address changed as often as a slider moves. */
function recordSoon() {
	timer ||= setTimeout(() => {
		timer = 0;
		record();
	}, 120);
}

/** Shows what the address names, and from then on keeps the two in step. */
export function keepAddress() {
	addEventListener("hashchange", (event) => follow(event.newURL));
	changes.addEventListener("change", recordSoon);
	follow(location.href);
}
