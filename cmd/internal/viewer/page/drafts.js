// Keeps what has been typed and not sent yet, through redraws, visits to other runs, and reloads of the tab.

/** The drafts by their keys. A key begins with that of its form. @type {Map<string, string>} */
const drafts = new Map(Object.entries(sessionStorage));

/** @param {string} key */
export const draft = (key) => drafts.get(key);

/** @param {string} key @param {string} text */
export function keepDraft(key, text) {
	drafts.set(key, text);
	try {
		sessionStorage.setItem(key, text);
	} catch {
		sessionStorage.removeItem(key); // it is too long for the browser, so lasts only until a reload
	}
}

/** Drops the drafts of a form that has been sent. @param {string} form */
export function dropDrafts(form) {
	for (const key of drafts.keys()) {
		if (!key.startsWith(`${form}\n`)) continue;
		drafts.delete(key);
		sessionStorage.removeItem(key);
	}
}

/** Returns the key of a form's field. @param {string} form @param {string} name */
export const keyOf = (form, name) => `${form}\n${name}`;

/** Returns the attributes of a field that keeps its draft. @param {string} form @param {string} name */
export const drafted = (form, name, initial = "") =>
	({ name, "data-draft": keyOf(form, name), value: draft(keyOf(form, name)) ?? initial });

/** The field that had the last key, and when. @type {{field: Element, at: number} | null} */
let typing = null;

addEventListener("input", ({ target, timeStamp }) => {
	const field = /** @type {HTMLInputElement} */ (target);
	if (field.dataset.draft === undefined) return;
	keepDraft(field.dataset.draft, field.value);
	typing = { field, at: timeStamp };
}, { capture: true });

/** A person who has not pressed a key for so long has finished the sentence. */
const sentenceMs = 3000;

// A field can go while someone types in it, as when its gate is answered elsewhere. The rest of the sentence
// must then not be taken for shortcuts.
addEventListener("keydown", (event) => {
	const isFinished = ["Escape", "Tab"].includes(event.key) || event.ctrlKey || event.metaKey;
	if (!typing || isFinished || event.timeStamp - typing.at > sentenceMs) {
		typing = null;
	} else if (!typing.field.isConnected && event.target === document.body) {
		typing.at = event.timeStamp;
		event.preventDefault();
		event.stopImmediatePropagation();
	}
}, { capture: true });

addEventListener("pointerdown", () => (typing = null), { capture: true });
