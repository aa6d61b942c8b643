// @ts-check
// The host: the extension that pi-graph loads into a Pi of its own, to run many conversations there.
//
// Orders come in as the command "/pi-graph-host JSON", and notes go out as notifications.
// Only this module, children.mjs and logins.mjs touch the process as a whole.

import * as sdk from "@earendil-works/pi-coding-agent";
import { killShells, watchChildren } from "./children.mjs";
import { protectLogins } from "./logins.mjs";
import { Jobs } from "./orders.mjs";

/** @param {sdk.ExtensionAPI} pi */
export default function host(pi) {
	/** @type {sdk.ExtensionCommandContext} */
	let context;
	/** @type {Promise<sdk.ModelRuntime> | undefined} */
	let runtime;
	const jobs = new Jobs({
		post: (note) => context.ui.notify(note),
		runtime: () => (runtime ??= sdk.ModelRuntime.create()),
		model: () => context.model,
		killShells,
	});
	watchChildren();
	protectLogins(() => jobs.stop());
	pi.registerCommand("pi-graph-host", {
		async handler(args, ctx) {
			context = ctx;
			jobs.receive(JSON.parse(args));
		},
	});
}
