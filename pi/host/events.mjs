// @ts-check
// Tells Go what happens in a conversation.

/** @import * as sdk from "@earendil-works/pi-coding-agent" */
/** @import { Job, Order } from "./job.mjs" */

/**
 * The reply under way.
 * @typedef {object} Reply
 * @property {number} length of all its deltas
 * @property {Map<number, string>} written the arguments of its tool calls, by their place in it
 */

/**
 * Notes on a tool call the text of its arguments, since parsing rounds long integers and
 * hides repeated keys. Pi stores the message after this, so a resume finds the text too.
 * @param {any} call @param {string} text
 */
function keepText(call, text) {
	try {
		if (JSON.stringify(JSON.parse(text)) === JSON.stringify(call.arguments)) call.argumentsText = text;
	} catch {
		// Pi has repaired the text, or reports it.
	}
}

/** @param {Job} job @param {Order} order @param {Reply} reply @param {sdk.AgentSessionEvent} event */
function forward(job, order, reply, event) {
	if (event.type === "message_update" && "delta" in event.assistantMessageEvent) {
		const { type, delta, contentIndex } = event.assistantMessageEvent;
		job.stream(delta, type === "text_delta");
		if (type === "toolcall_delta" && order.submit) {
			reply.written.set(contentIndex, (reply.written.get(contentIndex) ?? "") + delta);
		}
		// A flood can keep timers and orders waiting, so it is cut off here.
		reply.length += delta.length;
		if (reply.length > order.maxReply) void job.session?.abort();
	} else if (event.type === "tool_execution_start") {
		job.send("tool", { tool: event.toolName });
	} else if (event.type === "message_end" && event.message.role === "assistant") {
		for (const [index, text] of reply.written) {
			const call = event.message.content[index];
			if (call?.type === "toolCall" && call.name === order.submit?.name) keepText(call, text);
		}
		reply.written.clear();
		reply.length = 0;
		job.send("message", { message: event.message });
	} else if (event.type === "message_end" && event.message.role === "toolResult") {
		const content = order.toolOutput ? event.message.content.filter((part) => part.type === "text") : [];
		const { role, toolCallId, toolName, usage } = event.message;
		job.send("message", { message: { role, toolCallId, toolName, usage, content } });
	} else if (event.type === "entry_appended" && "usage" in event.entry) {
		job.send("usage", { usage: event.entry.usage });
	} else if (event.type === "compaction_end") {
		if (!job.summarized && event.result) job.send("usage", { usage: event.result.usage });
		job.summarized = false;
	}
}

/** @param {Job} job @param {sdk.AgentSession} session @param {Order} order the one that opened the session */
export function forwardEvents(job, session, order) {
	const reply = { length: 0, written: new Map() };
	session.subscribe((event) => forward(job, order, reply, event));
}
