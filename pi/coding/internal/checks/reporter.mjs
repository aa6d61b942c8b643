// A reporter for node:test. It appends one line of JSON for each test to the file "report" beside itself.
import { appendFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** @param {AsyncIterable<{type: string, data: any}>} events */
export default async function* report(events) {
	/** @type {string[]} */
	const titles = [];
	const list = new URL("report", import.meta.url);
	appendFileSync(list, "");
	for await (const { type, data } of events) {
		if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
		if ((type !== "test:pass" && type !== "test:fail") || data.details?.type === "suite") continue;
		const file = data.file?.startsWith("file:") ? fileURLToPath(data.file) : (data.file ?? "");
		const error = data.details?.error;
		const line = {
			file,
			// A file that has no tests, or cannot be loaded, is reported as a test with its own name.
			titles: resolve(data.name) === file ? [] : [...titles.slice(0, data.nesting), data.name],
			status: data.skip || data.todo ? "skipped" : error ? "failed" : "passed",
			output: String(error?.cause?.message ?? error?.message ?? ""),
		};
		appendFileSync(list, `${JSON.stringify(line)}\n`);
	}
	yield "";
}
