// @ts-check
// Lays a conversation's requests out so that what it shares with other agents comes first, and can be cached.
//
// Only the request changes. The conversation's file holds the messages as Pi made them.

import { relative } from "node:path";

/** @import * as sdk from "@earendil-works/pi-coding-agent" */

/**
 * @typedef {object} Layout
 * @property {number} length of the shared start of the first prompt
 * @property {string} ending of that start, by which it is known
 * @property {string} [own] a text of the system prompt that the others lack
 * @property {boolean} [inCopy] whether the directory is this agent's own
 */

const LAYOUT = "pi-graph-layout";
const MOST_MARKS = 4;

/**
 * Returns about how much Pi adds to a system prompt from files.
 * @param {sdk.ResourceLoader} loader @param {string | undefined} system what the node itself adds
 */
export function contextBytes(loader, system) {
	const texts = [
		loader.getSystemPrompt() ?? "",
		...loader.getAppendSystemPrompt().filter((text) => text !== system),
		...loader.getAgentsFiles().agentsFiles.map(({ content }) => content),
		...loader.getSkills().skills.map(({ description, filePath }) => description + filePath),
	];
	return texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}

/**
 * Returns the layout of a conversation, if it has one. It is stored with the first prompt,
 * because a later change would cost the conversation its own cache.
 * @param {sdk.SessionManager} manager @param {{start: string, own?: string, inCopy?: boolean}} [sharing]
 * @returns {Layout | undefined}
 */
export function layoutOf(manager, sharing) {
	const entries = /** @type {any[]} */ (manager.getEntries());
	const stored = entries.find((entry) => entry.customType === LAYOUT);
	if (stored || !sharing || entries.some((entry) => entry.type === "message")) return stored?.data;
	const { start, own, inCopy } = sharing;
	const layout = { length: start.length, ending: start.slice(-100), own, inCopy };
	manager.appendCustomEntry(LAYOUT, layout);
	return layout;
}

/**
 * Moves what the system prompt now says of this agent alone to the end of its first prompt.
 * Later system messages change its sections, as for a fallback model or a fork's directory.
 * A conversation that has been compacted shares nothing, and is left alone.
 * @template {any[]} Messages @param {Messages} messages @param {Layout} layout
 * @param {sdk.AgentSessionServices} services @returns {Messages}
 */
export function withOwnPartsLast(messages, { own, inCopy }, { cwd, resourceLoader }) {
	const [system, prompt, ...rest] = messages;
	if (!system?.sections || prompt?.role !== "user") return messages;
	const now = Object.assign({}, ...messages.filter((m) => m.role === "system").map((m) => m.sections));
	const role = own && now.addendum?.includes(own) ? own : undefined;
	const moved = [role && `<role>\n${role}\n</role>`, inCopy && now.cwd].filter(Boolean);
	if (moved.length === 0) return messages;

	/** @param {any} message @returns {any[]} it without those parts, unless they were all that it said */
	const shared = (message) => {
		if (message.role !== "system" || !message.sections) return [message];
		const sections = { ...message.sections };
		if (role && sections.addendum) sections.addendum = sections.addendum.replace(role, "");
		if (inCopy) delete sections.cwd;
		if (inCopy && sections.project_context) {
			sections.project_context = sections.project_context.replace(
				/^(<project_instructions path=")(\/.*)(">)$/gm,
				(/** @type {string[]} */ ...[, open, path, close]) => open + relative(cwd, path) + close,
			);
		}
		for (const { filePath, sourceInfo } of inCopy && sections.skills ? resourceLoader.getSkills().skills : []) {
			if (sourceInfo.scope !== "project") continue;
			sections.skills = sections.skills.replace(`>${filePath}<`, () => `>${relative(cwd, filePath)}<`);
		}
		const said = [Object.keys(sections), message.content, message.toolsAdded, message.toolsRemoved];
		return said.some((part) => part?.length > 0) ? [{ ...message, sections }] : [];
	};
	const content = [...blocksOf(prompt.content), { type: "text", text: ["", ...moved].join("\n\n") }];
	return /** @type {Messages} */ ([system, { ...prompt, content }, ...rest].flatMap(shared));
}

/** @param {any} content @returns {any[]} */
function blocksOf(content) {
	return typeof content === "string" ? [{ type: "text", text: content }] : [content ?? []].flat();
}

/**
 * Returns the options of a request, with which its shared start is marked for the cache.
 * @param {any} options @param {Layout} layout
 */
export function withSharedMark(options, layout) {
	return {
		...options,
		async onPayload(/** @type {any} */ built, /** @type {any} */ model) {
			const payload = (await options?.onPayload?.(built, model)) ?? built;
			markSharedStart(payload, layout);
			return payload;
		},
	};
}

/**
 * Ends a block where the shared start of the first prompt ends, and marks that block for the cache.
 * It changes only a request that Pi has marked itself, as it does for Anthropic's models. A mark is
 * the member cache_control of a block or, on Bedrock, a block with only a cachePoint that follows it.
 * @param {any} payload @param {Layout} layout
 */
function markSharedStart(payload, { length, ending }) {
	const messages = Array.isArray(payload?.messages) ? payload.messages : [];
	const marked = () =>
		[payload.tools, payload.toolConfig?.tools, payload.system, ...messages.map((/** @type {any} */ m) => m.content)]
			.flatMap(blocksOf)
			.filter((block) => block.cache_control || block.cachePoint);
	const prompt = messages.find((/** @type {any} */ m) => m.role === "user");
	const marks = prompt ? marked() : [];
	const [first, ...rest] = blocksOf(prompt?.content);
	const text = typeof first?.text === "string" ? first.text : "";
	const [start, end] = [text.slice(0, length), text.slice(length)];
	if (marks.length === 0 || !start.trim() || !start.endsWith(ending)) return;

	// Anthropic refuses a block that is blank.
	const [shared, ...own] = end.trim() ? [{ ...first, text: start }, { ...first, text: end }] : [{ ...first }];
	const { cache_control, cachePoint } = marks.at(-1);
	if (!cachePoint) {
		prompt.content = [{ ...shared, cache_control }, ...own, ...rest];
		// The earliest marks are worth the least, since a later one covers all that they do.
		for (const block of marked().slice(0, -MOST_MARKS)) delete block.cache_control;
	} else if (marks.length < MOST_MARKS && !(own[0] ?? rest[0])?.cachePoint) {
		prompt.content = [shared, { cachePoint }, ...own, ...rest];
	}
}
