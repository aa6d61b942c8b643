// @ts-check
// The orders that open, run and close a job's conversation.

import * as sdk from "@earendil-works/pi-coding-agent";
import { forwardEvents } from "./events.mjs";
import { fileTools } from "./files.mjs";
import { gated } from "./requests.mjs";
import { keepEarlyResults, restoreEarlyResults } from "./results.mjs";
import { layoutOf, withOwnPartsLast } from "./sharing.mjs";

/** @import { Job, Order } from "./job.mjs" */

const RESUMED = "pi-graph-resumed";

/**
 * Returns the tool that takes an answer. To Pi it accepts anything, so that Pi
 * neither coerces nor judges the value; the model is shown the real parameters.
 * @param {Job} job @param {Order} submit @returns {sdk.ToolDefinition<any>}
 */
function submitTool(job, { name, description }) {
	return {
		name,
		description,
		label: name,
		parameters: { type: "object", properties: {}, additionalProperties: true },
		async execute(call) {
			const { ok = false, text = "" } = await job.ask("submit", { call });
			return { content: [{ type: "text", text }], details: {}, isError: !ok, terminate: ok };
		},
	};
}

/** @param {Job} job @param {Order} order */
export async function open(job, order) {
	const services = /** @type {sdk.AgentSessionServices} */ (job.services);
	const { file, submit } = order;
	const sessionManager = file
		? sdk.SessionManager.open(file, undefined, services.cwd)
		: sdk.SessionManager.inMemory(services.cwd);
	restoreEarlyResults(sessionManager);
	const layout = layoutOf(sessionManager, order.sharing);
	const { session } = await sdk.createAgentSession({
		...services,
		modelRuntime: gated(job, services.modelRuntime, order, layout),
		sessionManager,
		model: job.model,
		thinkingLevel: job.thinking,
		tools: order.allTools ? undefined : (order.tools ?? []),
		excludeTools: order.excluded,
		customTools: [...fileTools(job, order), ...(submit ? [submitTool(job, submit)] : [])],
	});
	job.session = session;
	const transform = session.agent.transformContext;
	/** @param {import("@earendil-works/pi-ai").Tool} tool */
	const declare = (tool) => (tool.name === submit?.name ? { ...tool, ...submit } : tool);
	session.agent.transformContext = async (messages, signal) => {
		const shown = ((await transform?.(messages, signal)) ?? messages)
			.filter((m) => m.role !== "custom" || m.customType !== RESUMED)
			.map((m) => (m.role === "system" && m.toolsAdded ? { ...m, toolsAdded: m.toolsAdded.map(declare) } : m));
		return layout ? withOwnPartsLast(shown, layout, services) : shown;
	};
	forwardEvents(job, session, order);
	keepEarlyResults(session);
	await session.bindExtensions({});
	return { tools: session.getAllTools().map(({ name }) => name) };
}

/** @param {Job} job @param {Order} order */
export async function prompt({ session }, order) {
	await session?.prompt(order.text ?? "", { expandPromptTemplates: order.expand ?? false, images: order.images });
}

/** Only a message starts a run, so this one is recorded but never shown to the model. @param {Job} job */
export async function resume({ session }) {
	const message = { customType: RESUMED, content: "Resumed.", display: false };
	await session?.sendCustomMessage(message, { triggerTurn: true });
}

/** @param {Job} job */
export async function close({ session }) {
	try {
		await session?.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
	} finally {
		session?.dispose();
	}
}
