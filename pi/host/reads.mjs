// @ts-check
// What Go needs in order to tell whether an agent would see today what it saw before.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { validateToolArguments } from "@earendil-works/pi-ai";
import * as sdk from "@earendil-works/pi-coding-agent";

/** @import { Job, Order } from "./job.mjs" */

/**
 * Returns a digest of what Pi adds to an agent's prompts from files. It leaves out where
 * the files are, so that it is the same in a copy of the tree.
 * @param {sdk.ResourceLoader} loader @param {string | undefined} system what the node itself adds
 */
export function contextDigest(loader, system) {
	const context = [
		loader.getSystemPrompt(),
		loader.getAppendSystemPrompt().filter((text) => text !== system),
		loader.getAgentsFiles().agentsFiles.map(({ content }) => content),
		loader.getSkills().skills.map(({ name, filePath }) => [name, readFileSync(filePath, "utf-8")]),
		loader.getPrompts().prompts.map(({ name, content }) => [name, content]),
	];
	return createHash("sha256").update(JSON.stringify(context)).digest("hex").slice(0, 32);
}

/**
 * The order "reread": makes calls of the tools that only read, and returns their results as an agent would get them.
 * @param {Job} _job @param {Order} order
 */
export async function reread(_job, order) {
	const tools = sdk.createReadOnlyTools(order.cwd);
	const results = [];
	for (const call of order.calls) {
		try {
			const [tool] = tools.filter(({ name }) => name === call.name);
			const args = validateToolArguments(tool, { ...call, arguments: tool.prepareArguments?.(call.arguments) ?? call.arguments });
			results.push({ content: (await tool.execute(call.id, args)).content });
		} catch (error) {
			results.push({ isError: true, content: error instanceof Error ? error.message : String(error) });
		}
	}
	return { results };
}
