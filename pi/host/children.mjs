// @ts-check
// Keeps track of the process groups that shell commands start, so that none outlives the host.

import { ChildProcess } from "node:child_process";
import { writeSync } from "node:fs";

export const WATCHDOG = 3; // the descriptor of the pipe to the watchdog of shell commands

/** @type {Map<number, string | undefined>} Process groups, each with the session that started it. */
const groups = new Map();

/** @param {number} group @param {NodeJS.Signals | 0} signal @returns {boolean} whether the group exists */
function signalGroup(group, signal) {
	try {
		return process.kill(-group, signal);
	} catch {
		return false;
	}
}

/** Tells the watchdog of the groups that have emptied, since their ids will be reused. */
function sweep() {
	for (const group of groups.keys()) {
		if (!signalGroup(group, 0) && groups.delete(group)) writeSync(WATCHDOG, `- ${group}\n`);
	}
}

/**
 * Tells the watchdog of each child that gets a process group of its own. A shell
 * tells it itself, before its command starts, in case the host dies meanwhile.
 */
export function watchChildren() {
	const prototype = /** @type {any} */ (ChildProcess.prototype);
	const spawn = prototype.spawn;
	/** @this {ChildProcess} @param {any} options */
	prototype.spawn = function (options) {
		if (!options.detached) return spawn.call(this, options);
		const { file, args, stdio } = options;
		const shell = /(^|\/)(ba|da|z)?sh$/.test(file) && Array.isArray(stdio) && stdio.length === 3;
		const announced = {
			args: [file, "-c", 'echo "+ $$" >&3; exec "$@" 3>&-', file, file, ...args.slice(1)],
			stdio: shell && [...stdio, WATCHDOG],
		};
		const result = spawn.call(this, shell ? { ...options, ...announced } : options);
		if (this.pid) {
			if (!shell) writeSync(WATCHDOG, `+ ${this.pid}\n`);
			/** @type {string[]} */
			const env = options.envPairs ?? [];
			groups.set(this.pid, env.find((pair) => pair.startsWith("PI_SESSION_ID="))?.split("=")[1]);
			this.once("exit", sweep);
		}
		return result;
	};
	setInterval(sweep, 1000).unref();
}

/** Ends what the shell commands of a session left running. @param {string} session */
export function killShells(session) {
	for (const [group, starter] of groups) {
		if (starter === session) signalGroup(group, "SIGKILL");
	}
}
