// @ts-check
// Stands between a conversation and its model: asks Go before each request, and reports how it failed.

import { isContextOverflow, isRetryableAssistantError, lazyStream } from "@earendil-works/pi-ai";
import { withSharedMark } from "./sharing.mjs";

/** @import * as sdk from "@earendil-works/pi-coding-agent" */
/** @import { Job, Order } from "./job.mjs" */
/** @import { Layout } from "./sharing.mjs" */
/** @typedef {Parameters<sdk.ModelRuntime["streamSimple"]>} Request */

/**
 * Makes a request, and ends it if it stays silent for silenceMs.
 * A failure is told to onFault, with all that is known of it, before Pi hears of it.
 * @param {sdk.ModelRuntime} runtime @param {Request} request
 * @param {number} silenceMs @param {(fault: object) => void} onFault @param {() => void} onReply told of each part of one
 */
function watched(runtime, [model, transcript, options], silenceMs, onFault, onReply) {
	const silence = new AbortController();
	const timer = setTimeout(() => silence.abort(), silenceMs);
	let heard = performance.now();
	/** @type {{status?: number, headers?: object, event?: string}} */
	let answer = {};
	const stream = runtime.streamSimple(model, transcript, {
		...options,
		signal: AbortSignal.any([silence.signal, ...(options?.signal ? [options.signal] : [])]),
		maxRetries: 0, // these would repeat a request without asking
		onResponse(response, model) {
			answer = { status: response.status, headers: response.headers };
			return options?.onResponse?.(response, model);
		},
		onProviderStreamEvent(/** @type {any} */ event, model) {
			if (event?.type === "error" || event?.type === "response.failed") {
				answer.event = JSON.stringify(event.response?.error ?? event);
			}
			return options?.onProviderStreamEvent?.(event, model);
		},
	});

	/** @param {import("@earendil-works/pi-ai").AssistantMessage} reply */
	const report = (reply) => {
		if (silence.signal.aborted) {
			// To Pi "aborted" means that the user wants no more.
			reply.stopReason = "error";
			reply.errorMessage = "The model stayed silent";
		}
		if (reply.stopReason !== "error") return;
		onFault({
			...answer,
			words: reply.errorMessage,
			stop: reply.rawStopReason,
			overflow: isContextOverflow(reply),
			transient: isRetryableAssistantError(reply),
			quietMs: Math.round(performance.now() - heard),
		});
	};
	async function* events() {
		try {
			for await (const event of stream) {
				if (event.type === "error") report(event.error);
				else if (event.type !== "start") onReply();
				// Pi itself ends the blocks of a reply that breaks off.
				if (!event.type.endsWith("_end")) {
					heard = performance.now();
					timer.refresh();
				}
				yield event;
			}
		} finally {
			clearTimeout(timer);
		}
	}
	return Object.assign(events(), { result: () => stream.result() });
}

/**
 * Returns a view of runtime in which each model request waits for leave.
 * @param {Job} job @param {sdk.ModelRuntime} runtime @param {Order} order the one that opens the session
 * @param {Layout} [layout] @returns {sdk.ModelRuntime}
 */
export function gated(job, runtime, order, layout) {
	let awaited = layout !== undefined; // other agents may be waiting for the first reply
	const onReply = () => {
		if (!awaited || job.session?.isCompacting) return;
		job.send("begun", {});
		awaited = false;
	};
	/** @type {sdk.ModelRuntime["streamSimple"]} */
	const streamSimple = (model, transcript, options) => {
		const request = async () => {
			const compacting = job.session?.isCompacting && options?.sessionId !== job.session.sessionId;
			if (!(await job.ask("request", { compacting })).ok) {
				// Pi refreshes its cache while tools run, and they are to finish.
				if (!job.session?.state.pendingToolCalls.size) void job.session?.abort();
				throw new Error("Stopped by pi-graph");
			}
			const onFault = (/** @type {object} */ fault) => job.send("fault", { fault, compacting });
			const marking = layout ? withSharedMark(options, layout) : options;
			const stream = watched(runtime, [model, transcript, marking], order.silenceMs, onFault, onReply);
			if (compacting) {
				job.summarized = true;
				void stream.result().then(({ usage }) => job.send("usage", { usage }));
			}
			return stream;
		};
		return lazyStream(model, request, undefined, options?.signal);
	};
	return new Proxy(runtime, {
		get(target, key) {
			const member = key === "streamSimple" ? streamSimple : Reflect.get(target, key);
			return typeof member === "function" ? member.bind(target) : member;
		},
	});
}
