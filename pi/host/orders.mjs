// @ts-check
// Hands Go's orders to their jobs. protocol.go describes the messages.
//
// Neither this module nor any that it imports changes the process, so they can run in any Pi.
// They pass messages and decide nothing.

import { hello } from "./contract.mjs";
import { Job } from "./job.mjs";
import { load } from "./load.mjs";
import { reread } from "./reads.mjs";
import { close, open, prompt, resume } from "./session.mjs";

/** @import { Order, Place } from "./job.mjs" */

/** @type {Record<string, (job: Job, order: Order) => Promise<object | void>>} */
const orders = { hello, load, open, prompt, resume, close, reread };

/** The jobs of one Go process. */
export class Jobs {
	/** @type {Map<number, Job>} */
	#jobs = new Map();

	/** @param {Place} place */
	constructor(place) {
		this.place = place;
	}

	/** @param {Order} order */
	receive(order) {
		const { op } = order;
		if (op === "answer") return this.#jobs.get(order.job)?.answer(order);
		if (op === "drop") return this.drop([order.job]);
		const job = this.#jobs.get(order.job) ?? new Job(order.job, this.place);
		this.#jobs.set(job.id, job);
		if (op === "close") job.stop(order.kill);
		job.queue = job.queue
			.then(() => orders[op](job, order))
			.then(
				(facts) => job.send("done", { op, facts }),
				(error) => job.send("done", { op, error: String(error?.message || error) }),
			)
			.finally(() => op === "close" && this.#jobs.delete(job.id));
	}

	/** Stops every conversation, and what its shell commands left running. */
	stop() {
		for (const job of this.#jobs.values()) job.stop(true);
	}

	/** Cuts jobs off without waiting for them. @param {Iterable<number>} ids all, by default */
	drop(ids = this.#jobs.keys()) {
		for (const id of ids) {
			this.#jobs.get(id)?.drop();
			this.#jobs.delete(id);
		}
	}
}
