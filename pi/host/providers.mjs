// @ts-check
// The models and logins that the jobs of a host share, with the providers that extensions register.
//
// The extensions are loaded once, as "pi --list-models" loads them, and never bound to a
// conversation. So none of their hooks runs, and no agent gets their tools.

import * as sdk from "@earendil-works/pi-coding-agent";
import { extensionErrors, settingsFor, trusts } from "./load.mjs";

/** @import { Provider } from "@earendil-works/pi-ai" */
/** @import { Models, Order } from "./job.mjs" */

/** @type {Map<string, Promise<Models>>} By the trusted project whose extensions count too, or "". */
const loaded = new Map();

/** @param {Provider} [builtIn] */
async function newRuntime(builtIn) {
	const runtime = await sdk.ModelRuntime.create({ refreshOnCreate: false }); // loading extensions refreshes it
	if (builtIn) runtime.registerNativeProvider(builtIn);
	return runtime;
}

/** @param {string} project @param {Provider} [builtIn] @returns {Promise<Models>} */
async function loadProviders(project, builtIn) {
	const services = await sdk.createAgentSessionServices({
		cwd: project,
		settingsManager: settingsFor(project, project),
		modelRuntime: await newRuntime(builtIn),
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
	return { runtime: services.modelRuntime, errors: extensionErrors(services) };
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
