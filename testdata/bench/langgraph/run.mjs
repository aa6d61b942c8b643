// Runs a job on LangGraph and prints the seconds that it took.
// Arguments: synced, shipped or none; a folder; the job's JSON.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

/** @typedef {{Count: number, FanOut?: boolean, Ballast?: number, Append?: number, Cold?: boolean}} Job */

const [mode, dir, encoded] = process.argv.slice(2);

const State = Annotation.Root({
	count: Annotation({ reducer: (/** @type {number} */ a, /** @type {number} */ b) => a + b, default: () => 0 }),
	list: Annotation({ reducer: (/** @type {string[]} */ a, /** @type {string[]} */ b) => a.concat(b), default: () => [] }),
	ballast: Annotation(),
});

/**
 * @param {string} file
 * @param {Job} job
 * @returns {Promise<number>}
 */
async function run(file, job) {
	const graph = new StateGraph(State).addNode("tick", () => (job.Append ? { count: 1, list: ["y".repeat(job.Append)] } : { count: 1 }));
	if (job.FanOut) {
		graph.addConditionalEdges(START, () => Array.from({ length: job.Count }, () => new Send("tick", {})));
	} else {
		graph.addEdge(START, "tick").addConditionalEdges("tick", (state) => (state.count < job.Count ? "tick" : END));
	}
	const checkpointer = mode === "none" ? undefined : SqliteSaver.fromConnString(join(dir, file));
	const config = { configurable: { thread_id: randomUUID() }, recursionLimit: job.Count + 2 };
	await checkpointer?.getTuple(config); // makes its tables
	if (mode === "synced") checkpointer?.db.pragma("synchronous = FULL");
	const compiled = graph.compile({ checkpointer });
	const input = { ballast: "x".repeat(job.Ballast ?? 0) };

	const began = performance.now();
	const { count } = await compiled.invoke(input, mode === "synced" ? { ...config, durability: "sync" } : config);
	const took = performance.now() - began;
	checkpointer?.db.close();
	if (count !== job.Count) throw new Error(`counted to ${count}`);
	return took / 1000;
}

/** @type {Job} */
const job = JSON.parse(encoded);
if (!job.Cold) await run("warm-up.db", { Count: 200, FanOut: job.FanOut });
console.log(await run("job.db", job));
