// The graph: cards and links where the server's layout put them, with pan and zoom.

import { byId, h, render, svg } from "./dom.js";
import { compact, count, duration, icon, joined, localTime, markedCost, number, spell } from "./parts.js";
import { look, select, ui, unfold } from "./store.js";

const viewport = byId("viewport");
const scene = byId("scene");

/** The camera fits the picture by itself until the reader moves it. */
const camera = { x: 0, y: 0, scale: 1, moved: false, subject: "", watched: "" };

const picture = () => ui.frame?.picture ?? ui.preview?.picture;

/** @param {number} n @param {number} least @param {number} most */
const clamp = (n, least, most) => Math.min(Math.max(n, least), most);

/** @param {number} x @param {number} y @param {number} scale */
function aim(x, y, scale, moved = true) {
	Object.assign(camera, { x, y, scale, moved });
	scene.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`;
	scene.classList.toggle("far", scale < 0.68);
	viewport.style.backgroundPosition = `${x}px ${y}px`;
}

/** Fits the picture, or its start if all of it would be smaller than least. */
export function fit(least = 0.03) {
	const { width = 1, height = 1 } = picture() ?? {};
	const [room, tall] = [viewport.clientWidth, viewport.clientHeight];
	const scale = clamp(Math.min((room - 32) / width, (tall - 24) / height), least, 1.1);
	const first = picture()?.boxes[0];
	const x = width * scale < room || !first ? (room - width * scale) / 2
		: clamp(room / 2 - first.x * scale, room - width * scale, 0);
	aim(x, Math.max(12, (tall - height * scale) / 2), scale, height * scale < tall && scale < readable);
}

const readable = 0.5;

/** @param {number} factor */
export function zoom(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
	const scale = clamp(camera.scale * factor, 0.03, 2.5);
	const by = scale / camera.scale;
	aim(x - (x - camera.x) * by, y - (y - camera.y) * by, scale);
}

viewport.addEventListener("wheel", (event) => {
	event.preventDefault();
	const { left, top } = viewport.getBoundingClientRect();
	const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
	const factor = Math.exp(-clamp(event.deltaY * unit, -25, 25) / 100);
	if (event.ctrlKey || event.metaKey) zoom(factor, event.clientX - left, event.clientY - top);
	else aim(camera.x - event.deltaX * unit, camera.y - event.deltaY * unit, camera.scale);
}, { passive: false });

viewport.addEventListener("pointerdown", (down) => {
	if (down.button !== 0) return;
	const from = { ...camera };
	const drag = new AbortController();
	let dragged = false;
	addEventListener("pointermove", (move) => {
		const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
		if (!dragged && Math.hypot(dx, dy) < 4) return;
		dragged = true;
		viewport.setPointerCapture(move.pointerId); // which also keeps the click from a card
		aim(from.x + dx, from.y + dy, from.scale);
	}, drag);
	addEventListener("pointercancel", () => drag.abort(), drag);
	addEventListener("pointerup", () => {
		drag.abort();
		if (!dragged && down.target instanceof Element && !down.target.closest("button")) select("");
	}, drag);
});

/** Returns the card of the selected node or, with none selected, of one that has failed or waits for a person. */
function watchedCard() {
	const cards = picture()?.boxes.filter((b) => b.instance) ?? [];
	/** @param {string} status */
	const innermost = (status) => cards.findLast((b) => b.status === status);
	if (!ui.node) return innermost("failed") ?? innermost("interrupted");
	return cards.findLast((b) => `${ui.node}/`.startsWith(`${b.instance}/`) || ui.node.startsWith(`${b.instance}[`));
}

/** Pans no further than it takes to bring a box into view. @param {Rect} [b] */
function reveal(b) {
	if (!b) return;
	const { x, y, scale, moved } = camera;
	const margin = 24;
	/** @param {number} start @param {number} size @param {number} room */
	const shift = (start, size, room) => clamp(0, margin - start, room - margin - start - size * scale);
	const dx = shift(x + b.x * scale, b.width, viewport.clientWidth);
	const dy = shift(y + b.y * scale, b.height, viewport.clientHeight);
	if (dx || dy) aim(x + dx, y + dy, scale, moved);
}

function frameByItself() {
	fit(readable);
	reveal(watchedCard());
}

// A card that the keyboard reaches comes into view.
viewport.addEventListener("focusin", ({ target }) => {
	if (!(target instanceof Element) || !target.matches(":focus-visible")) return;
	const instance = target.closest(".card")?.getAttribute("data-key");
	reveal(picture()?.boxes.find((b) => b.instance === instance));
});

new ResizeObserver(() => camera.moved || frameByItself()).observe(viewport);

/** Selects the nearest card in a direction. @param {number} dx @param {number} dy */
export function step(dx, dy) {
	const cards = picture()?.boxes.filter((b) => b.instance) ?? [];
	const from = cards.find((b) => b.instance === ui.node);
	/** @param {Box} b */
	const distance = (b) => {
		const [x, y] = [b.x - (from?.x ?? 0), b.y - (from?.y ?? 0)];
		const along = x * dx + y * dy;
		return along > 1 ? along + 2 * Math.abs(x * dy + y * dx) : Infinity;
	};
	const to = from ? cards.filter((b) => distance(b) < Infinity).sort((a, b) => distance(a) - distance(b))[0]
		: cards[0];
	if (!to?.instance) return;
	select(to.instance);
	/** @type {HTMLElement | null} */ (scene.querySelector(`[data-key="${CSS.escape(to.instance)}"] .face`))?.focus();
}

/** Opens a card's subgraph, or folds it. @param {Box} b */
function toggle(b) {
	camera.moved = false;
	if (b.opened) look({ open: ui.open.filter((name) => name !== b.opened) });
	else unfold([b.opens ?? ""]);
}

const axes = /** @type {const} */ ({ across: ["x", "y", "width", "height"], down: ["y", "x", "height", "width"] });

/** @param {Rect} r */
const place = (r) => `left:${r.x}px;top:${r.y}px;width:${r.width}px;height:${r.height}px`;

/** @param {Box} b */
function card(b) {
	const status = b.status ?? "none";
	const items = Object.entries(b.items ?? {});
	const total = items.reduce((sum, [, n]) => sum + n, 0);
	const bad = (b.items?.failed ?? 0) + (b.items?.handled ?? 0);
	const holed = b.items?.["completed with gaps"];
	const reason = b.until ? `until ${localTime(b.until)}` : b.reason;
	const passedBy = status === "pending" && ui.frame?.status === "completed" && ui.step === null && ui.ms === null;
	const word = passedBy ? "not run" : spell(status);
	const facts = joined(
		total ? `${number(b.items?.completed ?? 0)}/${number(total)}`
			: b.status && !(b.ms && (status === "completed" || b.chars)) && word,
		bad && `${number(bad)} failed`,
		holed && `${number(holed)} with gaps`,
		b.ms && duration(b.ms),
		b.costUsd && markedCost(b),
		b.reused && (b.reused > 1 || b.items ? `${b.reused} reused` : "reused"),
		!total && b.chars && `${compact(b.chars)} chars`,
	);
	const selectedInside = b.opened && ui.node.startsWith(`${b.opened}/`);
	const selected = b.instance === ui.node || ui.node.startsWith(`${b.instance}[`) && !selectedInside;
	const name = b.many && !b.opened ? "div.card.many" : "div.card";
	return h(name, { "data-key": b.instance, "data-status": status, "data-kind": b.kind, style: place(b) },
		h("button.face", {
			"aria-pressed": selected,
			"aria-label": joined(b.title, b.status && word),
			title: [b.title, b.caption, b.model, facts, b.reason].filter(Boolean).join("\n"),
			onclick: () => select(b.instance ?? ""),
			ondblclick: () => b.opens && toggle(b),
		},
			h("span.top", {},
				h("span.kind", {}, icon(b.kind)),
				h("span.title", {}, b.title, b.many && b.opened?.slice(b.instance?.length)),
				(b.visits ?? 0) > 1 &&
					h("span.chip", { title: count(b.visits ?? 0, "visit") }, `×${compact(b.visits ?? 0)}`),
				(b.attempt ?? 0) > 1 && h("span.chip", {}, `try ${b.attempt}`),
				b.status && status !== "pending" && h("span.mark", {}, icon(status))),
			b.doing ? h("span.line.doing", {}, h("bdi", {}, b.doing))
				: h("span.line", { class: reason ? "reason" : null }, reason || joined(b.model, b.caption)),
			facts && h("span.facts", {}, facts),
			total > 0 && h("span.meter", {},
				items.map(([name, n]) => h("span", { "data-status": name, style: `flex:${n}` })))),
		b.opens && h("button.fold", {
			"aria-expanded": Boolean(b.opened),
			"aria-label": `${b.opened ? "Fold" : "Open"} ${b.title}`,
			onclick: () => toggle(b),
		}, icon(b.opened ? "minus" : "plus")));
}

/**
 * Returns where a link meets a box, on the side that faces a point, and a point straight out from there.
 * @param {Box} b @param {Point} toward @param {boolean} across
 */
function port(b, toward, across) {
	const [along, side, length, breadth] = across ? axes.across : axes.down;
	const middle = b[side] + b[breadth] / 2;
	const reach = b.instance ? b[breadth] / 2 - 18 : 0;
	const gap = b.many && !b.opened ? 9 : 1; // for the cards behind it
	const sign = toward[along] > b[along] ? 1 : -1;
	const at = { x: 0, y: 0, [side]: middle + clamp(toward[side] - middle, -reach, reach),
		[along]: b[along] + (sign > 0 ? b[length] + gap : -2) };
	return [at, { ...at, [along]: at[along] + sign * Math.min(22, Math.abs(toward[along] - at[along]) * 0.8) }];
}

/**
 * Like port, for a link that loops back: it meets the card's side, if it passes there and nothing is in between.
 * @param {Box} b @param {Point} toward @param {Box[]} boxes
 */
function sidePort(b, toward, boxes) {
	const x = toward.x < b.x ? b.x - 2 : b.x + b.width + (b.many ? 9 : 2);
	const y = b.y + b.height / 2;
	const [left, right] = [Math.min(x, toward.x), Math.max(x, toward.x)];
	const blocked = boxes.some((other) => other.kind !== "frame" && other.y < y && y < other.y + other.height &&
		other.x < right + 1 && left - 1 < other.x + other.width);
	const near = { x: toward.x + clamp(x - toward.x, -40, 40), y }; // which keeps the corner tight
	return b.instance && !b.opens && !blocked && right - left > 20 ? [{ x, y }, near, { x: toward.x, y }] : null;
}

/** @param {Link} l @param {Box[]} boxes @param {boolean} across */
function arrow(l, boxes, across) {
	const turn = l.from === l.to && l.label; // a link to itself is a U around its label
	const corners = turn ? [-24, 24].map((dx) => ({ x: turn.x + turn.width / 2 + dx, y: turn.y + turn.height / 2 }))
		: l.points.slice(1, -1);
	const loops = !across && boxes[l.to].y < boxes[l.from].y;
	/** @param {Box} b @param {Point} toward */
	const meet = (b, toward) => (loops && sidePort(b, toward, boxes)) || port(b, toward, across);
	const [from, ...out] = meet(boxes[l.from], corners[0]);
	const [to, ...into] = meet(boxes[l.to], corners[corners.length - 1]);
	const points = [...out, ...(corners.length === 1 && !l.lines ? [] : corners), ...into.toReversed()];
	const last = into.find((p) => p.x !== to.x || p.y !== to.y) ?? from;
	const curves = points.map((p, i) => {
		const next = points[i + 1];
		return `Q${p.x} ${p.y} ${next ? `${(p.x + next.x) / 2} ${(p.y + next.y) / 2}` : `${to.x} ${to.y}`}`;
	});
	const angle = (Math.atan2(to.y - last.y, to.x - last.x) * 180) / Math.PI;
	const kind = l.implicit ? "implicit" : l.kind;
	return svg("g", { class: "link", "data-kind": kind, "data-taken": Boolean(l.taken), "data-active": l.active },
		svg("path", { class: "stroke", d: `M${from.x} ${from.y}${curves.join("")}` }),
		svg("path", { class: "tip", d: "M0 0L-6.5 -3.5V3.5z",
			transform: `translate(${to.x} ${to.y}) rotate(${angle})` }));
}

/** @param {Box} b */
function shape(b) {
	if (b.instance) return card(b);
	if (b.kind === "dot") return h("div.pill.dot", { "data-status": b.status, title: b.title, style: place(b) });
	return b.kind !== "frame" &&
		h("div.pill", { "data-kind": b.kind, "data-status": b.status, style: place(b) }, b.title);
}

export function drawCanvas() {
	const p = picture();
	if (!p) return render(scene);
	const across = p.boxes.some((b) => b.wave);
	const waves = new Map(p.boxes.filter((b) => b.wave && b.instance).map((b) => [b.wave, b]));
	const links = p.links.toSorted((a, b) =>
		Number(Boolean(a.taken || a.active)) - Number(Boolean(b.taken || b.active))); // the lit ones on top
	scene.classList.toggle("preview", !ui.frame);
	render(scene,
		[...waves].map(([wave, b]) => h("div.wave",
			{ style: place({ x: b.x - 14, y: -22, width: b.width + 28, height: p.height + 22 }) }, `Wave ${wave}`)),
		p.boxes.map((b) => b.kind === "frame" && h("div.frame", { style: place(b) })),
		svg("svg", { class: "links", width: p.width, height: p.height, "aria-hidden": true },
			links.map((l) => arrow(l, p.boxes, across))),
		p.links.map((l) =>
			l.label && h("div.label", { "data-taken": Boolean(l.taken), "data-kind": l.kind, style: place(l.label) },
			h("span", {}, l.lines?.join("\n"), (l.taken ?? 0) > 1 && h("b", {}, ` ×${number(l.taken ?? 0)}`)))),
		p.boxes.map(shape));
	const subject = `${ui.run} ${ui.graph}`;
	const watched = watchedCard();
	if (subject !== camera.subject || !camera.moved) frameByItself();
	else if (ui.node && watched?.instance !== camera.watched) reveal(watched);
	Object.assign(camera, { subject, watched: watched?.instance ?? "" });
}
