// What the page shows, and how it keeps that up to date.

const token = new URLSearchParams(location.search).get("token") ?? "";

/** A refusal from the server. */
export class Refusal extends Error {
	/** @param {string} message @param {string} code @param {Remedy[]} remedies */
	constructor(message, code, remedies) {
		super(message);
		this.code = code;
		this.remedies = remedies;
	}
}

/** @typedef {Record<string, string | number | string[] | null>} Query */

/** @param {string} path @param {Query} query */
export function address(path, query = {}) {
	const search = new URLSearchParams({ token });
	for (const [name, value] of Object.entries(query)) {
		for (const item of [value ?? []].flat()) search.append(name, String(item));
	}
	return `${path}?${search}`;
}

/** @param {string} url @param {RequestInit} [options] @returns {Promise<any>} */
async function call(url, options) {
	const response = await fetch(url, options);
	const body = await response.json();
	if (!response.ok) throw new Refusal(body.error, body.errorCode, body.remedies ?? []);
	return body;
}

/** @param {string} name @param {Query} [query] */
export const get = (name, query) => call(address(`/api/${name}`, query));

/** @param {string} name @param {object} body @returns {Promise<any>} */
export const post = (name, body) => call(address(`/api/${name}`), { method: "POST", body: JSON.stringify(body) });

/** Where the reader is. The address keeps it. */
const nowhere = () => ({
	/** The id of the run, or else the name of the graph, that is shown. */
	run: "",
	graph: "",
	/** The selected instance, and which of its attempts, by default the last. */
	node: "",
	attempt: /** @type {number | null} */ (null),
	/** The subgraphs that are drawn open. */
	open: /** @type {string[]} */ ([]),
	/** The step after which the run is shown. It is one of the subgraph that scope names, or else of the run. */
	step: /** @type {number | null} */ (null),
	scope: "",
});

/** @typedef {ReturnType<typeof nowhere>} Place */

/** What belongs to one run or graph. */
const blank = () => ({
	...nowhere(),
	/** The time at which a replay shows the run. If it and step are both null, the present is shown. */
	ms: /** @type {number | null} */ (null),
	playing: false,
	itemStatus: "",
	itemPage: 0,
	frame: /** @type {Frame | null} */ (null),
	preview: /** @type {Preview | null} */ (null),
	detail: /** @type {Detail | null} */ (null),
	state: /** @type {StateView | null} */ (null),
	timeline: /** @type {Timeline | null} */ (null),
	log: /** @type {Line[]} */ ([]),
	refusal: /** @type {Refusal | null} */ (null),
});

export const ui = {
	...blank(),
	following: false,
	/** Whether the viewer answers, or null until that is known. */
	connected: /** @type {boolean | null} */ (null),
	/** Whether the lists are shown, in a window that has no room for them beside the run. */
	listsOpen: false,
	sideTab: "Runs",
	inspectorTab: "Details",
	dockTab: "Timeline",
	speed: 4,
	search: "",
	limit: 100,
	list: /** @type {{runs: Listing[], total: number} | null} */ (null),
	catalog: /** @type {Catalog | null} */ (null),
};

/** Gets a "change" event after each change of ui. */
export const changes = new EventTarget();

/** @param {Partial<typeof ui>} change */
export function show(change) {
	Object.assign(ui, change);
	changes.dispatchEvent(new Event("change"));
}

/** Like show, for a change that needs other data. @param {Partial<typeof ui>} change */
export function look(change) {
	show(change);
	refresh(true);
}

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Returns a function that has load called soon. Calls never overlap, and each is
 * followed by as long a rest, so a large run slows the updates and not the page.
 * An urgent call, which a person waits for, ends the rest.
 * @param {() => Promise<void>} load
 */
function paced(load) {
	let due = false;
	let busy = false;
	let hurry = Promise.withResolvers();
	return async (urgent = false) => {
		due = true;
		if (urgent) hurry.resolve(null);
		if (busy) return;
		busy = true;
		while (due) {
			await pause(0); // for the rest of a burst of events
			due = false;
			hurry = Promise.withResolvers();
			const began = performance.now();
			await load().catch((error) => show(error instanceof Refusal ? { refusal: error } : { connected: false }));
			await Promise.race([hurry.promise, pause(Math.min(1000, performance.now() - began))]);
		}
		busy = false;
	};
}

const refresh = paced(async () => {
	const { run, graph, node, open, attempt, step, scope, ms } = ui;
	/** @param {Partial<typeof ui>} change */
	const accept = (change) => run === ui.run && graph === ui.graph && show({ refusal: null, ...change });
	/** @param {unknown} error */
	const refused = (error) => {
		if (!(error instanceof Refusal)) throw error;
		if (error.code === "INVALID_STEP") return look({ step: null, scope: "" }); // as in an old address
		accept({ refusal: error, frame: null, detail: null, timeline: null, state: null });
	};
	if (graph) {
		await get("graph", { graph, node, open }).then((preview) => accept({ preview, detail: preview.detail ?? null }),
			refused);
	} else if (run) {
		const at = { run, step, scope, ms };
		await Promise.all([
			get("run", { ...at, open }),
			get("node", { ...at, node, attempt }).catch(() => null), // a resume may have removed the node
			ui.inspectorTab === "State" ? get("state", at) : null,
			ui.dockTab === "Timeline" ? get("timeline", { run }) : null,
		]).then(([frame, detail, state, timeline]) =>
			accept({ frame, state, timeline, ...(node === ui.node && { detail }) }), refused);
	}
});

export const refreshList = paced(async () =>
	show({ list: await get("runs", { q: ui.search, limit: ui.limit }), connected: true }));
export const refreshCatalog = paced(async () => show({ catalog: await get("graphs") }));

/** Whether a newer run would take something from under the reader's eyes, or hand. */
function isBeingRead() {
	const isInUse = document.querySelector("#inspector:hover, #inspector:focus-within, #reader[open], #dialog[open]");
	const isScrolled = [...document.querySelectorAll("#inspector, #inspector *")].some((e) => e.scrollTop > 0);
	const hasSelection = getSelection()?.isCollapsed === false;
	return ui.frame && (ui.node || ui.step !== null || ui.ms !== null || isInUse || isScrolled || hasSelection);
}

/** Keeps to the run that is shown, whatever newer ones begin. */
export function stopFollowing() {
	if (!ui.following) return;
	show({ following: false });
	listen();
}

/** @type {EventSource | undefined} */
let source;

/** Listens for news of what is shown. A hidden page does not, since a browser has few connections to give. */
export function listen() {
	source?.close();
	if (document.hidden && (ui.run || ui.graph)) return look({});
	source = new EventSource(address("/events", ui.following ? {} : { run: ui.run, graph: ui.graph }));
	source.addEventListener("open", () => look({ connected: true }));
	source.addEventListener("error", () => {
		show({ connected: false });
		if (source?.readyState === EventSource.CLOSED) refreshList(); // which finds out why
	});
	source.addEventListener("change", () => {
		refresh();
		if (ui.graph && ui.sideTab === "Graphs") refreshCatalog();
	});
	source.addEventListener("run", (event) => {
		const run = JSON.parse(event.data).runId;
		if (!ui.following || run === ui.run) return look({ log: [] });
		if (!isBeingRead()) return look({ ...blank(), run });
		stopFollowing();
	});
	source.addEventListener("message", (event) => {
		ui.log = [...ui.log.slice(-299), JSON.parse(event.data)];
		refresh();
	});
}

/** Shows a place in a run or a graph or, given neither, whichever run is newest. @param {Partial<Place>} place */
export function visit(place) {
	const { run, graph } = { ...nowhere(), ...place };
	const following = !run && !graph;
	const stays = !following && run === ui.run && graph === ui.graph; // so that what is typed in its panes stays too
	const cleared = stays ? { ...nowhere(), ms: null, playing: false } : blank();
	show({ ...cleared, ...place, following, listsOpen: false });
	listen();
	refreshList();
}

/** @param {"run" | "graph"} kind @param {string} name */
export const anchor = (kind, name) => `#${new URLSearchParams({ [kind]: name })}`;

/** Selects an instance, or for "" the whole. @param {string} node @param {number | null} attempt */
export function select(node, attempt = null) {
	const items = node === ui.node || node.startsWith(`${ui.node}[`) ? {} : { itemStatus: "", itemPage: 0 };
	look({ node, attempt, inspectorTab: "Details", ...items });
}

/** Opens the subgraphs that instances run, each in place of any other item of its forEach. @param {string[]} names */
export function unfold(names) {
	/** @param {string} name */
	const nodeOf = (name) => name.replace(/\[\d+\]$/, "");
	const replaced = new Set(names.map(nodeOf));
	look({ open: [...ui.open.filter((name) => !replaced.has(nodeOf(name))), ...names] });
}

/** Has the slider go through the steps of the selected subgraph or, if it does so now, those of the run. */
export function toggleScope() {
	const within = ui.scope ? [] : ui.detail?.subgraphs ?? [];
	unfold(within);
	look({ scope: within.at(-1) ?? "", step: null, ms: null, playing: false });
}

/** Shows the run after a step, or the present for null or a step that is yet to come. @param {number | null} step */
export function goToStep(step) {
	if (!ui.frame) return;
	const { first, last } = ui.frame.slider;
	const present = step === null || step > last;
	look({ step: present ? null : Math.max(step, first), ms: null, playing: false, attempt: null });
}

/** Where the step slider stands. The present comes after the last step. */
export function position() {
	const { at = 0, last = 0 } = ui.frame?.slider ?? {};
	return ui.step ?? (ui.ms === null ? last + 1 : at);
}

let replayTimer = 0;

/** Starts or pauses a replay, from the moment shown or else from the start. */
export function toggleReplay() {
	clearInterval(replayTimer);
	if (ui.playing || !ui.frame) return show({ playing: false });
	look({ playing: true, ms: ui.step === null && ui.ms === null ? 0 : ui.frame.atMs, step: null, attempt: null });
	let last = performance.now();
	replayTimer = setInterval(() => {
		if (!ui.playing || !ui.frame) return clearInterval(replayTimer);
		const now = performance.now();
		const ms = (ui.ms ?? 0) + Math.ceil((now - last) * ui.speed);
		last = now;
		look(ms < ui.frame.ms ? { ms } : { ms: null, playing: false });
	}, 60);
}
