// @ts-check
// The order "load": reads Pi's settings and resources for a job, and resolves its model.

import * as sdk from "@earendil-works/pi-coding-agent";
import { contextDigest } from "./reads.mjs";
import { contextBytes } from "./sharing.mjs";

/** @import { Job, Model, Order } from "./job.mjs" */

/** @param {Model} model @returns {string} */
const nameOf = (model) => `${model.provider}/${model.id}`;

/**
 * Reports whether cwd has Pi resources of its own, and the user has consented to those of project.
 * @param {string} cwd @param {string} project
 */
export function trusts(cwd, project) {
	if (!sdk.hasTrustRequiringProjectResources(cwd)) return false;
	const dir = sdk.getAgentDir();
	const saved = new sdk.ProjectTrustStore(dir).get(project);
	const settings = () => sdk.SettingsManager.create(cwd, dir, { projectTrusted: false });
	return saved ?? settings().getDefaultProjectTrust() === "always";
}

/** @param {string} cwd @param {string} project @returns {sdk.SettingsManager} */
export function settingsFor(cwd, project) {
	return sdk.SettingsManager.create(cwd, sdk.getAgentDir(), { projectTrusted: trusts(cwd, project) });
}

/** @param {sdk.AgentSessionServices} services @returns {string[]} */
export function extensionErrors({ resourceLoader, diagnostics }) {
	return [
		...resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
		...diagnostics.filter(({ type }) => type === "error").map(({ message }) => message),
	];
}

/** @param {Job} job @param {Order} order */
export async function load(job, order) {
	const { cwd } = order;
	const { runtime: modelRuntime, errors: providerErrors, stuck } = await job.place.models(order);
	const settingsManager = settingsFor(cwd, order.project);
	const builtIn = {
		codemode: sdk.createCodemodeExtension,
		"tool-search": sdk.createToolSearchExtension,
		mcp: sdk.createMcpExtension,
	};
	const resourceLoaderOptions = {
		noExtensions: !order.extensions,
		noSkills: !order.skills,
		noPromptTemplates: !order.templates,
		noContextFiles: !order.contextFiles,
		noThemes: true,
		appendSystemPromptOverride: (/** @type {string[]} */ base) => (order.system ? [...base, order.system] : base),
		extensionFactories: Object.entries(order.extensions ? builtIn : {}).map(([name, create]) => ({
			name, factory: create(), replaceable: true, builtin: true,
		})),
	};
	const base = { cwd, agentDir: sdk.getAgentDir(), settingsManager, modelRuntime };
	if (order.extensions) {
		job.services = await sdk.createAgentSessionServices({ ...base, resourceLoaderOptions });
	} else {
		// The same, less a refresh of every provider and a second reading of the settings, under their lock.
		settingsManager.reload = async () => {};
		const resourceLoader = new sdk.DefaultResourceLoader({ ...base, ...resourceLoaderOptions });
		await resourceLoader.reload();
		job.services = { ...base, resourceLoader, diagnostics: [] };
	}

	const named = sdk.resolveCliModel({ cliModel: order.model, cliThinking: order.thinking, modelRuntime });
	const [provider, id] = [settingsManager.getDefaultProvider(), settingsManager.getDefaultModel()];
	const saved = provider && id ? `${provider}/${id}` : undefined;
	const chosen = job.place.model();
	const started = chosen && modelRuntime.getProvider(chosen.provider) && chosen;
	const available = modelRuntime.getAvailableSnapshot();
	const startedAsSaved = started && nameOf(started) === saved ? started : undefined;
	if (order.modelObject) job.model = order.modelObject;
	else if (order.model) job.model = named.model;
	else if (provider && id) job.model = modelRuntime.getModel(provider, id) ?? startedAsSaved;
	else job.model = started ?? available[0];

	const { model } = job;
	const preferred = model && settingsManager.getModelThinkingLevel(model.provider, model.id);
	job.thinking = order.thinking ?? named.thinkingLevel ?? preferred ?? settingsManager.getDefaultThinkingLevel();
	const authorized =
		model && (modelRuntime.hasConfiguredAuth(model.provider) || !!(await modelRuntime.checkAuth(model.provider)));
	const objection = named.error ?? named.warning;
	return {
		saved, authorized, objection,
		model: model && nameOf(model),
		available: authorized && !objection ? [] : available.map(nameOf),
		thinking: job.thinking ?? "medium", // Pi's own default
		context: contextDigest(job.services.resourceLoader, order.system),
		contextBytes: contextBytes(job.services.resourceLoader, order.system),
		modelsError: modelRuntime.getError(),
		providerErrors,
		extensionErrors: stuck ? [stuck] : extensionErrors(job.services),
		// Kimi's plan is used with a key, and Pi marks it too.
		subscription: model && (model.provider === "kimi-coding" || modelRuntime.isUsingSubscription(model.provider)),
		// Pi gives the price 0 where a model has no cache.
		cachePays: model && model.cost.cacheRead > 0 && model.cost.cacheRead < model.cost.input,
		roles: [settingsManager.getGlobalSettings(), settingsManager.getProjectSettings()].map(
			(/** @type {any} */ settings) => settings.modelRoles ?? {},
		),
	};
}
