// @ts-check
// The models and logins that the jobs of a host share, with the providers that extensions register.
//
// The extensions are loaded once, as "pi --list-models" loads them, and never bound to a
// conversation. So none of their hooks runs, and no agent gets their tools.

import { AsyncLocalStorage } from "node:async_hooks";
import * as sdk from "@earendil-works/pi-coding-agent";
import { extensionErrors, settingsFor, trusts } from "./load.mjs";

/** @import { Provider } from "@earendil-works/pi-ai" */
/** @import { Models, Order } from "./job.mjs" */

/** @type {Map<string, Promise<Models>>} By the trusted project whose extensions count too, or "". */
const loaded = new Map();

/** How long the extensions may take to load. Pi may have to install a package first. */
const PATIENCE_MS = 120_000;

/** @type {AsyncLocalStorage<string[]>} In all that an extension has set going, the errors of its load. */
const origin = new AsyncLocalStorage();

/**
 * Notes an uncaught error if it is an extension's, and reports whether it is. An extension may start a server on a
 * port that the user's own Pi has taken, or set a timer that wants a conversation. No agent is to end for that.
 * @param {any} error
 */
export function noteExtensionError(error) {
	const errors = origin.getStore();
	if (errors?.length === 0) errors.push(String(error?.message || error));
	return errors !== undefined;
}

/** @param {Provider} [builtIn] */
async function newRuntime(builtIn) {
	const runtime = await sdk.ModelRuntime.create({ refreshOnCreate: false }); // loading extensions refreshes it
	if (builtIn) runtime.registerNativeProvider(builtIn);
	return runtime;
}

/** @param {string} project @param {sdk.ModelRuntime} modelRuntime @returns {Promise<string[]>} the errors */
async function loadExtensions(project, modelRuntime) {
	const services = await sdk.createAgentSessionServices({
		cwd: project,
		settingsManager: settingsFor(project, project),
		modelRuntime,
		resourceLoaderOptions: {
			noSkills: true,
			noPromptTemplates: true,
			noContextFiles: true,
			noThemes: true,
			extensionsOverride(extensions) {
				// A virtual model is routed by a hook.
				extensions.runtime.pendingVirtualModelRegistrations = [];
				return extensions;
			},
		},
	});
	return extensionErrors(services);
}

/** @param {string} project @param {Provider} [builtIn] @returns {Promise<Models>} */
async function loadProviders(project, builtIn) {
	const runtime = await newRuntime(builtIn);
	/** @type {string[]} */
	const errors = [];
	/** @type {Promise<undefined>} */
	const late = new Promise((resolve) => setTimeout(() => resolve(undefined), PATIENCE_MS).unref());
	const failed = await Promise.race([origin.run(errors, loadExtensions, project, runtime), late]);
	if (failed) {
		errors.unshift(...failed);
		return { runtime, errors };
	}
	// To go on without them could send requests past a proxy that one of them sets.
	const stuck = `one has not loaded in ${PATIENCE_MS / 1000} seconds; see whether "pi --list-models" ends`;
	return { runtime, errors, stuck };
}

/**
 * @param {Order} order a job's "load"
 * @param {Provider} [builtIn] the provider of an extension that comes with Pi
 * @returns {Promise<Models>}
 */
export async function modelsFor({ project, extensions }, builtIn) {
	// Such a job has the host to itself, and loads them anyway.
	if (extensions) return { runtime: await newRuntime(builtIn), errors: [] };
	const key = trusts(project, project) ? project : "";
	const models = loaded.get(key) ?? loadProviders(project, builtIn);
	loaded.set(key, models);
	return models;
}
