// @ts-check
// The host: the extension that pi-graph loads into a Pi of its own, to run many conversations there.
//
// Orders come in as the command "/pi-graph-host JSON", and notes go out as notifications.
// Only this module, children.mjs, logins.mjs and providers.mjs touch the process as a whole.
// In a Pi that is not ours, guest.mjs takes its place.

import { fstatSync } from "node:fs";
import { Children } from "./children.mjs";
import { DELAYS, loginsAreProtected, protectLogins } from "./logins.mjs";
import { Jobs } from "./orders.mjs";
import { modelsFor, noteExtensionError } from "./providers.mjs";

/** @import * as sdk from "@earendil-works/pi-coding-agent" */

const WATCHDOG = 3; // the descriptor of the pipe to the watchdog of shell commands

/** @param {number} descriptor @returns {string} what tells its file from others, or "" if it is not open */
function inodeOf(descriptor) {
	try {
		return String(BigInt.asUintN(64, fstatSync(descriptor, { bigint: true }).ino));
	} catch {
		return "";
	}
}

/** @param {sdk.ExtensionAPI} pi */
export default function host(pi) {
	/** @type {sdk.ExtensionCommandContext} */
	let context;
	const children = new Children(WATCHDOG);
	const jobs = new Jobs({
		post: (note) => context.ui.notify(note),
		describe: () => ({ pipes: [WATCHDOG, DELAYS].map(inodeOf), loginsUnprotected: !loginsAreProtected() }),
		// Pi does not export this extension of its own, so it is started with it.
		models: (load) => modelsFor(load, context.modelRegistry.getProvider("llama.cpp")),
		model: () => context.model,
		killShells: (session) => children.kill(session),
	});
	protectLogins(() => jobs.stop(), noteExtensionError);
	pi.registerCommand("pi-graph-host", {
		async handler(args, ctx) {
			context = ctx;
			jobs.receive(JSON.parse(args));
		},
	});
}
