// @ts-check
// Keeps the result of a tool call across a crash while other calls of the same reply still run.
//
// Pi stores such results only once all are in. Without one, the model would make its call again.

/** @import * as sdk from "@earendil-works/pi-coding-agent" */

const EARLY = "pi-graph-result";
/** Tools whose results are long, and whose calls do no harm if they are repeated. */
const READERS = ["read", "grep", "find", "ls"];

/** Stores each result that comes early, in an entry that the model does not see. @param {sdk.AgentSession} session */
export function keepEarlyResults(session) {
	session.subscribe((event) => {
		if (event.type !== "tool_execution_end" || READERS.includes(event.toolName)) return;
		if (session.state.pendingToolCalls.size === 0) return;
		const { toolCallId, toolName, isError, result } = event;
		session.sessionManager.appendCustomEntry(EARLY, { toolCallId, toolName, isError, content: result.content });
	});
}

/** Adds the early results that the newest reply lacks to the conversation. @param {sdk.SessionManager} manager */
export function restoreEarlyResults(manager) {
	const entries = manager.getBranch();
	const newest = entries.findLastIndex((entry) => entry.type === "message" && entry.message.role !== "toolResult");
	const reply = /** @type {any} */ (entries[newest])?.message;
	if (reply?.role !== "assistant") return;
	const since = /** @type {any[]} */ (entries.slice(newest + 1));
	for (const { id } of reply.content) {
		const early = since.find((entry) => entry.customType === EARLY && entry.data.toolCallId === id);
		if (early && !since.some((entry) => entry.message?.toolCallId === id)) {
			manager.appendMessage({ role: "toolResult", ...early.data, timestamp: Date.now() });
		}
	}
}
