// @ts-check
// Stands between a conversation and its model.

import { lazyStream } from "@earendil-works/pi-ai";

/** @import * as sdk from "@earendil-works/pi-coding-agent" */
/** @import { Job } from "./job.mjs" */

/**
 * Returns a view of runtime in which each model request waits for leave.
 * @param {Job} job @param {sdk.ModelRuntime} runtime @returns {sdk.ModelRuntime}
 */
export function gated(job, runtime) {
	/** @type {sdk.ModelRuntime["streamSimple"]} */
	const streamSimple = (model, transcript, options) => {
		const request = async () => {
			const compacting = job.session?.isCompacting && options?.sessionId !== job.session.sessionId;
			if (!(await job.ask("request", { compacting })).ok) {
				void job.session?.abort();
				throw new Error("Stopped by pi-graph");
			}
			const stream = runtime.streamSimple(model, transcript, options);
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
