// @ts-check
// The order "hello": says which Pi this is, and what it lacks of the names that the host uses.

import * as ai from "@earendil-works/pi-ai";
import * as sdk from "@earendil-works/pi-coding-agent";

/** @import { Job } from "./job.mjs" */

/** The names that Pi's docs do not promise, by what holds them. */
const undocumented = {
	"pi-ai": [ai, "lazyStream isContextOverflow isRetryableAssistantError"],
	"pi-coding-agent": [
		sdk,
		"resolveCliModel ProjectTrustStore hasTrustRequiringProjectResources createAgentSessionServices",
	],
	AgentSession: [sdk.AgentSession?.prototype, "extensionRunner isCompacting state bindExtensions sendCustomMessage"],
	ModelRuntime: [
		sdk.ModelRuntime?.prototype,
		"streamSimple refresh getProvider registerNativeProvider getAvailableSnapshot getError " +
			"hasConfiguredAuth checkAuth isUsingSubscription",
	],
	SettingsManager: [
		sdk.SettingsManager?.prototype,
		"getDefaultProjectTrust getModelThinkingLevel getGlobalSettings getProjectSettings",
	],
};

/** @param {Job} job */
export async function hello(job) {
	const missing = Object.entries(undocumented).flatMap(([owner, [holder, names]]) =>
		String(names).split(" ").filter((name) => !(name in Object(holder))).map((name) => `${owner}.${name}`),
	);
	const node = process.versions.bun ? "" : process.versions.node;
	return { pi: sdk.VERSION, node, missing, ...job.place.describe() };
}
