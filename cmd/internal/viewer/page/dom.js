// Builds elements, and updates the page to match them. No text is ever parsed as markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const handlers = /** @type {const} */ (["onclick", "ondblclick", "oninput", "onchange", "onsubmit", "onkeydown"]);

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") Reflect.set(element, name, value);
		else if (name === "style") element.style.cssText = String(value); // the page's policy forbids the attribute
		else if (name.startsWith("aria-") && value != null) element.setAttribute(name, String(value));
		else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
	}
	add(element, content);
	const ignoresAttribute = element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement;
	if (ignoresAttribute && attributes.value != null) element.value = String(attributes.value);
	return element;
}

/** Control characters but tabs and ends of lines, and those that reorder a line. */
const acting = /(?![\t\r\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells those out as the terminal's views do, so that no text can pass for another. @param {string} text */
const plain = (text) => text.replace(acting, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {ParentNode} parent @param {Content} content */
function add(parent, content) {
	if (Array.isArray(content)) for (const item of content) add(parent, item);
	else if (content instanceof Node) parent.append(content);
	else if (content || content === 0) parent.append(plain(String(content)));
}

/**
 * Makes an element from a name such as "div.card.wide".
 * @param {string} name @param {Attributes} attributes @param {Content[]} content
 */
export function h(name, attributes = {}, ...content) {
	const [tag, ...classes] = name.split(".");
	const names = [...classes, attributes.class].filter(Boolean).join(" ");
	return fill(document.createElement(tag), { ...attributes, class: names || null }, content);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes = {}, ...content) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes parent hold content, and keeps the elements that can stay: with them
 * stay focus, selection, scrolling and typed text. A data-key tells like elements apart.
 * @param {Element} parent @param {Content[]} content
 */
export function render(parent, ...content) {
	const wanted = document.createDocumentFragment();
	add(wanted, content);
	reconcile(parent, wanted);
}

/** @param {Node} node */
const identity = (node) =>
	(node instanceof Element ? `${node.nodeName} ${node.classList[0]} ${node.getAttribute("data-key")}` : "");

/** @param {Element} parent @param {ParentNode} wanted */
function reconcile(parent, wanted) {
	const spare = Map.groupBy(Array.from(parent.childNodes).reverse(), identity);
	const nodes = Array.from(wanted.childNodes, (next) => {
		const kept = spare.get(identity(next))?.pop();
		if (kept) update(kept, next);
		return kept ?? next;
	});
	for (const unused of spare.values()) for (const node of unused) node.remove();
	const focused = document.activeElement;
	let at = parent.firstChild;
	for (const node of nodes) {
		// An element that is moved loses the focus, so the others move around it.
		if (node === at || node.contains(focused)) at = node.nextSibling;
		else parent.insertBefore(node, at);
	}
}

/** @param {ChildNode} node @param {ChildNode} next */
function update(node, next) {
	if (node instanceof Text) {
		const text = next.textContent ?? "";
		if (!text.startsWith(node.data)) node.data = text;
		else if (text.length > node.length) node.appendData(text.slice(node.length));
		return;
	}
	const [element, model] = /** @type {HTMLElement[]} */ ([node, next]);
	for (const name of new Set([...element.getAttributeNames(), ...model.getAttributeNames()])) {
		const value = model.getAttribute(name);
		if (name === "open" || value === element.getAttribute(name)) continue; // what is open is the reader's choice
		if (name === "style") element.style.cssText = model.style.cssText;
		else if (value === null) element.removeAttribute(name);
		else element.setAttribute(name, value);
		const isSlider = element instanceof HTMLInputElement && element.type === "range";
		if (name === "value" && isSlider) element.value = value ?? "";
	}
	for (const name of handlers) Reflect.set(element, name, model[name]);
	reconcile(element, model);
}

/**
 * Calls change, and keeps at their end the elements marked data-tail that were there before.
 * @param {() => void} change
 */
export function keepingTails(change) {
	const tails = () => [...document.querySelectorAll("[data-tail]")];
	const scrolledBack = new Set(tails().filter((e) => e.scrollHeight - e.scrollTop - e.clientHeight > 24));
	change();
	for (const e of tails()) if (!scrolledBack.has(e)) e.scrollTop = e.scrollHeight;
}
