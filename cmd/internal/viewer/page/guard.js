// Keeps a press that was meant for one question from answering another.
//
// The next gate or dialog appears where the last one was, within the time of a double click. So the buttons of a
// form marked data-guarded are dimmed, and ignore presses, for a moment after the form appears, changes or moves,
// and after any such button is pressed.

/** How long that moment is: the usual limit of a double click. */
const guardMs = 500;

/** How each form last looked, and from when it takes a press. @type {WeakMap<Element, {look: string, from: number}>} */
const guards = new WeakMap();

const guardedForms = () => /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-guarded]"));

/** What a form asks, where it is, and whether it can be answered. @param {HTMLElement} form */
const lookOf = (form) => JSON.stringify([form.textContent, form.offsetTop, form.matches(":has(:disabled)")]);

/** @param {HTMLElement} form */
function startGuard(form) {
	const now = performance.now();
	guards.set(form, { look: lookOf(form), from: now + guardMs });
	for (const button of form.querySelectorAll("button")) {
		const dimming = button.animate({ opacity: [0.4, 0.4] }, { id: "guard", duration: guardMs });
		dimming.startTime = now;
	}
}

/** Guards each form that is new or looks different. Call it after drawing one. */
export function guardChangedForms() {
	for (const form of guardedForms()) {
		if (guards.get(form)?.look !== lookOf(form)) startGuard(form);
	}
}

/**
 * Whether a press falls on a form during its guard. The event's own time counts, since a busy page handles it late.
 * @param {Event} event
 */
function isTooSoon(event) {
	const form = /** @type {Element} */ (event.target).closest("[data-guarded]");
	return form !== null && event.timeStamp < (guards.get(form)?.from ?? Infinity);
}

/** @param {Event} event */
function ignore(event) {
	event.preventDefault();
	event.stopPropagation();
}

addEventListener("click", (event) => {
	if (!(/** @type {Element} */ (event.target).closest("[data-guarded] button"))) return;
	const endsDoubleClick = event.detail > 1; // however slow the system lets one be
	if (endsDoubleClick || isTooSoon(event)) ignore(event);
	guardedForms().forEach(startGuard);
}, { capture: true });

// A key that is held down presses once, on any button of the page.
addEventListener("keydown", (event) => {
	const target = /** @type {Element} */ (event.target);
	const addsLine = target.matches("textarea") && !event.ctrlKey && !event.metaKey;
	const presses = event.key === "Enter" ? !addsLine : event.key === " " && target.matches("button");
	if (presses && (event.repeat || isTooSoon(event))) {
		ignore(event);
		guardedForms().forEach(startGuard);
	}
}, { capture: true });
