// @ts-check
// Delays the end of the host while Pi saves a login.

import { writeSync } from "node:fs";
import * as sdk from "@earendil-works/pi-coding-agent";

export const DELAYS = 4; // the descriptor of the pipe to the host's own watchdog

let foundStore = false;

/** Reports whether Pi keeps its logins where protectLogins looks for them. It is known once Pi has started. */
export const loginsAreProtected = () => foundStore;

/**
 * Keeps the process alive while Pi changes a login. A refresh token works once, so
 * an exit before the new one is saved would log the user out. At exit Pi waits only
 * for its own ModelRuntime, and not at all if its output has closed.
 * @param {() => void} stopJobs is called when the process would have ended
 * @param {(error: unknown) => boolean} isHarmless says whether the process may outlive an uncaught error
 */
export function protectLogins(stopJobs, isHarmless) {
	const exit = process.exit;
	let saving = 0;
	/** @type {(() => void) | undefined} */
	let delayedExit;

	const stopAgents = () => {
		if (saving) stopJobs();
	};
	process.exit = /** @type {typeof exit} */ ((code) => {
		if (!saving) exit(code);
		delayedExit ??= () => exit(code);
		stopAgents();
	});
	process.stdin.once("end", stopAgents);
	// A write to the closed output is such an error, and Node would exit for it at once.
	process.on("uncaughtException", (error) => {
		if (isHarmless(error)) return;
		if (!delayedExit) console.error(error);
		process.exit(1);
	});

	/** @param {Function} modify */
	const protect = (modify) => async (/** @type {unknown[]} */ ...args) => {
		if (saving++ === 0) writeSync(DELAYS, "hold\n");
		try {
			return await modify(...args);
		} finally {
			if (--saving === 0) {
				delayedExit?.();
				writeSync(DELAYS, "free\n");
			}
		}
	};

	// Pi does not tell when a change begins, nor export the class that makes it. Each runtime,
	// Pi's own too, calls refresh before it uses a login, so its store is wrapped there.
	const prototype = /** @type {any} */ (sdk.ModelRuntime.prototype);
	const refresh = prototype.refresh;
	const wrapped = new WeakSet();
	prototype.refresh = function (/** @type {unknown[]} */ ...args) {
		const store = this.credentials;
		if (typeof store?.modify === "function" && !wrapped.has(store)) {
			foundStore = true;
			wrapped.add(store);
			store.modify = protect(store.modify.bind(store));
		}
		return refresh.apply(this, args);
	};
}
