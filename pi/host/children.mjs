// @ts-check
// Keeps track of the process groups that the shell commands of agents start, so that none outlives its run.

import { ChildProcess } from "node:child_process";
import { writeSync } from "node:fs";

/** @type {Set<Children>} Those that are open. */
const watchers = new Set();

const prototype = /** @type {any} */ (ChildProcess.prototype);
/** @type {Function | undefined} What spawnWatched stands in for, while it does. */
let spawn;

/**
 * Pi has no hook between a tool and its process, so this stands in for Node's own method.
 * A child that no watcher claims is started as it was asked for.
 * @this {ChildProcess} @param {any} options
 */
function spawnWatched(options) {
	const start = (/** @type {object} */ changed) => spawn?.call(this, changed);
	const watcher = options.detached && [...watchers].find((w) => !w.mark || options.envPairs?.includes(w.mark));
	return watcher ? watcher.start(this, options, start) : start(options);
}

/** @param {number} group @param {NodeJS.Signals | 0} signal @returns {boolean} whether the group exists */
function signalGroup(group, signal) {
	try {
		return process.kill(-group, signal);
	} catch {
		return false;
	}
}

/** The children that get a process group of their own, which one watchdog is told of. */
export class Children {
	/** @type {Map<number, string | undefined>} Process groups, each with the session that started it. */
	#groups = new Map();
	#sweeper = setInterval(() => this.#sweep(), 1000).unref();

	/**
	 * @param {number} watchdog the descriptor of the pipe to it
	 * @param {string} [mark] if set, only children with this NAME=value in their environment are watched
	 */
	constructor(watchdog, mark) {
		this.watchdog = watchdog;
		this.mark = mark;
		watchers.add(this);
		if (spawn) return;
		spawn = prototype.spawn;
		prototype.spawn = spawnWatched;
	}

	/**
	 * Starts a child, and tells the watchdog. A shell tells it itself, before its command starts,
	 * in case this process dies meanwhile.
	 * @param {ChildProcess} child @param {any} options @param {(options: object) => unknown} start
	 */
	start(child, options, start) {
		const { file, args, stdio } = options;
		const shell = /(^|\/)(ba|da|z)?sh$/.test(file) && Array.isArray(stdio) && stdio.length === 3;
		const announced = {
			args: [file, "-c", 'echo "+ $$" >&3; exec "$@" 3>&-', file, file, ...args.slice(1)],
			stdio: shell && [...stdio, this.watchdog],
		};
		const result = start(shell ? { ...options, ...announced } : options);
		if (child.pid) {
			if (!shell) this.#tell(`+ ${child.pid}`);
			/** @type {string[]} */
			const env = options.envPairs ?? [];
			this.#groups.set(child.pid, env.find((pair) => pair.startsWith("PI_SESSION_ID="))?.split("=")[1]);
			child.once("exit", () => this.#sweep());
		}
		return result;
	}

	/** Ends what the shell commands of a session left running. @param {string} session */
	kill(session) {
		for (const [group, starter] of this.#groups) {
			if (starter === session) signalGroup(group, "SIGKILL");
		}
	}

	/** Ends all that is left running, and watches no more. */
	close() {
		for (const group of this.#groups.keys()) signalGroup(group, "SIGKILL");
		this.#groups.clear();
		clearInterval(this.#sweeper);
		watchers.delete(this);
		// If another extension has wrapped the method since, it stays, and passes everything on.
		if (watchers.size > 0 || prototype.spawn !== spawnWatched) return;
		prototype.spawn = spawn;
		spawn = undefined;
	}

	/** Tells the watchdog of the groups that have emptied, since their ids will be reused. */
	#sweep() {
		for (const group of this.#groups.keys()) {
			if (!signalGroup(group, 0) && this.#groups.delete(group)) this.#tell(`- ${group}`);
		}
	}

	/** @param {string} line */
	#tell(line) {
		try {
			writeSync(this.watchdog, `${line}\n`);
		} catch {
			// The watchdog has ended, which is no reason for Pi to.
		}
	}
}
