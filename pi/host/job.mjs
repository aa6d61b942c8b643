// @ts-check
// What the other modules share: a job, which is one conversation, and its way of talking to Go.

/**
 * @import * as sdk from "@earendil-works/pi-coding-agent"
 * @typedef {import("@earendil-works/pi-ai").Model<any>} Model
 * @typedef {Record<string, any>} Order
 * @typedef {{runtime: sdk.ModelRuntime, errors: string[], stuck?: string}} Models
 *   with why extensions could not add theirs, or have not finished loading
 */

/**
 * What jobs need of the process that they run in.
 * @typedef {object} Place
 * @property {(note: string) => void} post sends Go a note
 * @property {() => object} describe adds to the answer to "hello"
 * @property {(load: Order) => Promise<Models>} models the models and logins of a job
 * @property {() => Model | undefined} model the one that Pi has chosen for itself
 * @property {(session: string) => void} killShells ends what the shell commands of a session left running
 */

export class Job {
	/** @type {Promise<unknown>} The orders under way. */
	queue = Promise.resolve();
	/** @type {Map<number, (answer: Order) => void>} */
	#questions = new Map();
	#questionCount = 0;
	#closing = false;
	/** Streamed text that is not yet sent. */
	#text = "";
	/** The length of all deltas that are not yet sent. */
	#streamed = 0;
	/** @type {NodeJS.Timeout | undefined} */
	#timer;

	/** Whether the compaction under way has reported its usage. */
	summarized = false;
	/** @type {sdk.AgentSessionServices | undefined} */
	services;
	/** @type {Model | undefined} */
	model;
	/** @type {sdk.CreateAgentSessionOptions["thinkingLevel"]} */
	thinking;
	/** @type {sdk.AgentSession | undefined} */
	session;

	/** @param {number} id @param {Place} place */
	constructor(id, place) {
		this.id = id;
		this.place = place;
	}

	/** Sends a note. @param {string} type @param {object} [fields] */
	send(type, fields) {
		clearTimeout(this.#timer);
		this.#timer = undefined;
		const note = { job: this.id, type, text: this.#text, streamed: this.#streamed, ...fields };
		this.#text = "";
		this.#streamed = 0;
		this.place.post(JSON.stringify(note));
	}

	/** Adds a piece of a reply to the next note, which goes soon. @param {string} delta @param {boolean} isText */
	stream(delta, isText) {
		if (isText) this.#text += delta;
		this.#streamed += delta.length;
		this.#timer ??= setTimeout(() => this.send("delta"), 30);
	}

	/**
	 * Sends a question, and returns its answer, which is empty if the job is stopped first.
	 * @param {string} type @param {object} fields @returns {Promise<Order>}
	 */
	ask(type, fields) {
		return new Promise((resolve) => {
			if (this.#closing) return resolve({});
			const question = ++this.#questionCount;
			this.#questions.set(question, resolve);
			this.send(type, { question, ...fields });
		});
	}

	/** @param {Order} order */
	answer(order) {
		this.#questions.get(order.question)?.(order);
		this.#questions.delete(order.question);
	}

	/** @param {boolean} kill whether to end what its shell commands left running */
	stop(kill) {
		this.#closing = true;
		void this.session?.abort();
		for (const resolve of this.#questions.values()) resolve({});
		if (kill && this.session) this.place.killShells(this.session.sessionId);
	}

	/**
	 * Stops at once. Whatever still runs can make no request, and adds nothing to the
	 * conversation's file, which another attempt may be about to take up.
	 */
	drop() {
		this.stop(true);
		try {
			this.session?.dispose();
		} catch {
			// It has been cut off by then, and the rest is a provider's own cleanup.
		}
	}
}
