// @ts-check
// Pi's tools that write files, made to ask Go first in a workspace, and its shell, with variables of its own.

import { constants } from "node:fs";
import * as fs from "node:fs/promises";
import { dirname } from "node:path";
import * as sdk from "@earendil-works/pi-coding-agent";

/** @import { Job, Order } from "./job.mjs" */

/** Returns the tools that replace Pi's own. @param {Job} job @param {Order} order */
export function fileTools(job, order) {
	const { resourceLoader } = /** @type {sdk.AgentSessionServices} */ (job.services);
	// A tool that an extension has replaced stays as the user chose it.
	const { extensions } = resourceLoader.getExtensions();
	return [...writingTools(job, order), ...shellTool(job, order)].filter(
		({ name }) => !extensions.some(({ tools }) => tools.has(name)),
	);
}

/**
 * Returns "write" and "edit", if they must ask. Pi resolves a path as usual, and Go sees the result.
 * @param {Job} job @param {Order} order @returns {sdk.ToolDefinition<any, any, any>[]}
 */
function writingTools(job, order) {
	if (!order.guardWrites) return [];
	const { cwd } = /** @type {sdk.AgentSessionServices} */ (job.services);

	/** @param {string} path */
	const askLeave = async (path) => {
		const { ok, text } = await job.ask("write", { path });
		if (!ok) throw new Error(text ?? "Stopped by pi-graph");
	};
	/** @type {sdk.WriteOperations & sdk.EditOperations} */
	const operations = {
		readFile: (path) => fs.readFile(path),
		async access(path) {
			await askLeave(path); // or a file of a copy that is gone would only be "not found"
			await fs.access(path, constants.R_OK | constants.W_OK);
		},
		async mkdir() {}, // the folders wait until the file is allowed
		async writeFile(path, content) {
			await askLeave(path);
			await fs.mkdir(dirname(path), { recursive: true });
			await fs.writeFile(path, content, "utf-8");
		},
	};
	return [sdk.createWriteToolDefinition(cwd, { operations }), sdk.createEditToolDefinition(cwd, { operations })];
}

/**
 * Returns "bash", if it needs variables that Pi's process lacks, such as a PATH that leads into a copy.
 * @param {Job} job @param {Order} order @returns {sdk.ToolDefinition<any, any, any>[]}
 */
function shellTool(job, { shellEnv }) {
	if (!shellEnv) return [];
	const { cwd, settingsManager } = /** @type {sdk.AgentSessionServices} */ (job.services);
	const tool = sdk.createBashToolDefinition(cwd, {
		commandPrefix: settingsManager.getShellCommandPrefix(),
		shellPath: settingsManager.getShellPath(),
		spawnHook(context) {
			for (const pair of shellEnv) {
				const name = pair.slice(0, pair.indexOf("="));
				const value = pair.slice(name.length + 1);
				// What Pi has added stays, as its own folder in PATH does.
				context.env[name] = context.env[name]?.replace(process.env[name] ?? "", () => value) ?? value;
			}
			return context;
		},
	});
	return [tool];
}
