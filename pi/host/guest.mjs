// @ts-check
// The host as a guest in the user's own Pi. borrow.go is the other side.
//
// Orders and notes are lines on a socket. Nothing here may throw outside a promise that is
// caught, write to the terminal, or change the environment: the process is the user's.

import { closeSync, constants, openSync } from "node:fs";
import { Children } from "./children.mjs";
import { Jobs } from "./orders.mjs";

/** @import { Socket } from "node:net" */
/** @import * as sdk from "@earendil-works/pi-coding-agent" */

/**
 * Runs the jobs of one Go process until the socket closes, and then ends them with all that they started.
 * @param {Socket} socket @param {{watchdog: string, mark: string}} invitation
 * @param {Pick<sdk.ExtensionContext, "model" | "modelRegistry">} session
 */
export function serve(socket, invitation, { model, modelRegistry }) {
	if (socket.destroyed) return;
	const { runtime } = /** @type {any} */ (modelRegistry);
	if (!runtime) throw new Error("it lacks ModelRegistry.runtime; upgrade pi-graph");
	const watchdog = openSync(invitation.watchdog, constants.O_WRONLY | constants.O_NONBLOCK);
	const children = new Children(watchdog, invitation.mark);
	const jobs = new Jobs({
		post: (note) => void (socket.writable && socket.write(`${note}\n`)),
		describe: () => ({}),
		models: async () => ({ runtime, errors: [] }),
		model: () => model,
		killShells: (session) => children.kill(session),
	});
	socket.once("close", () => {
		jobs.drop();
		children.close();
		closeSync(watchdog);
	});

	let partial = "";
	socket.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
		try {
			const lines = chunk.split("\n");
			lines[0] = partial + lines[0];
			partial = lines.pop() ?? "";
			for (const line of lines) jobs.receive(JSON.parse(line));
		} catch (error) {
			socket.end(`${error}\n`);
		}
	});
}
