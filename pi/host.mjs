// @ts-check
// The host: an extension that runs many conversations inside one Pi.
//
// It passes messages and decides nothing; protocol.go describes them. Orders
// come in as the command "/pi-graph-host JSON", and notes go out as notifications.

import { ChildProcess } from "node:child_process";
import { writeSync } from "node:fs";
import { lazyStream } from "@earendil-works/pi-ai";
import * as sdk from "@earendil-works/pi-coding-agent";

/**
 * @typedef {import("@earendil-works/pi-ai").Model<any>} Model
 * @typedef {Record<string, any>} Order
 * @typedef {object} Job
 * @property {number} id
 * @property {Promise<unknown>} queue the orders under way
 * @property {Map<number, (answer: Order) => void>} questions
 * @property {string} text streamed, and not yet sent
 * @property {number} streamed the length of all deltas not yet sent
 * @property {number} replyLength the length of all deltas of the reply under way
 * @property {Map<number, string>} written the arguments of that reply's tool calls, by their place in it
 * @property {NodeJS.Timeout} [timer]
 * @property {boolean} [closing]
 * @property {boolean} [summarized] whether the compaction under way has reported its usage
 * @property {sdk.AgentSessionServices} [services]
 * @property {Model} [model]
 * @property {sdk.CreateAgentSessionOptions["thinkingLevel"]} [thinking]
 * @property {sdk.AgentSession} [session]
 */

const WATCHDOG = 3; // the descriptor of the pipe to the watchdog of shell commands
const DELAYS = 4; // that of the pipe to the host's own watchdog
const RESUMED = "pi-graph-resumed";

/** @type {Map<number, Job>} */
const jobs = new Map();
/** @type {Map<number, string | undefined>} Process groups, each with the session that started it. */
const groups = new Map();
/** @type {sdk.ExtensionCommandContext} */
let context;
/** @type {Promise<sdk.ModelRuntime> | undefined} */
let sharedRuntime;
let questionCount = 0;

/** @param {Job} job @param {string} type @param {object} [fields] */
function send(job, type, fields) {
	clearTimeout(job.timer);
	job.timer = undefined;
	const note = { job: job.id, type, text: job.text, streamed: job.streamed, ...fields };
	job.text = "";
	job.streamed = 0;
	context.ui.notify(JSON.stringify(note));
}

/** @param {Job} job @param {string} type @param {object} fields @returns {Promise<Order>} */
function ask(job, type, fields) {
	return new Promise((resolve) => {
		if (job.closing) return resolve({});
		job.questions.set(++questionCount, resolve);
		send(job, type, { question: questionCount, ...fields });
	});
}

/** @param {number} group @param {NodeJS.Signals | 0} signal @returns {boolean} whether the group exists */
function signalGroup(group, signal) {
	try {
		return process.kill(-group, signal);
	} catch {
		return false;
	}
}

/** Tells the watchdog of the groups that have emptied, since their ids will be reused. */
function sweep() {
	for (const group of groups.keys()) {
		if (!signalGroup(group, 0) && groups.delete(group)) writeSync(WATCHDOG, `- ${group}\n`);
	}
}

/**
 * Tells the watchdog of each child that gets a process group of its own. A shell
 * tells it itself, before its command starts, in case the host dies meanwhile.
 */
function watchChildren() {
	const prototype = /** @type {any} */ (ChildProcess.prototype);
	const spawn = prototype.spawn;
	/** @this {ChildProcess} @param {any} options */
	prototype.spawn = function (options) {
		if (!options.detached) return spawn.call(this, options);
		const { file, args, stdio } = options;
		const shell = /(^|\/)(ba|da|z)?sh$/.test(file) && Array.isArray(stdio) && stdio.length === 3;
		const announced = {
			args: [file, "-c", 'echo "+ $$" >&3; exec "$@" 3>&-', file, file, ...args.slice(1)],
			stdio: shell && [...stdio, WATCHDOG],
		};
		const result = spawn.call(this, shell ? { ...options, ...announced } : options);
		if (this.pid) {
			if (!shell) writeSync(WATCHDOG, `+ ${this.pid}\n`);
			/** @type {string[]} */
			const env = options.envPairs ?? [];
			groups.set(this.pid, env.find((pair) => pair.startsWith("PI_SESSION_ID="))?.split("=")[1]);
			this.once("exit", sweep);
		}
		return result;
	};
	setInterval(sweep, 1000).unref();
}

/** @param {Job} job @param {boolean} kill whether to end what its shell commands left running */
function stop(job, kill) {
	job.closing = true;
	void job.session?.abort();
	for (const resolve of job.questions.values()) resolve({});
	for (const [group, session] of kill ? groups : []) {
		if (session && session === job.session?.sessionId) signalGroup(group, "SIGKILL");
	}
}

/**
 * Keeps the process alive while Pi changes a login. A refresh token works once, so
 * an exit before the new one is saved would log the user out. At exit Pi waits only
 * for its own ModelRuntime, and not at all if its output has closed.
 */
function protectLogins() {
	const exit = process.exit;
	let saving = 0;
	/** @type {(() => void) | undefined} */
	let delayedExit;

	const stopAgents = () => {
		for (const job of saving ? jobs.values() : []) stop(job, true);
	};
	process.exit = /** @type {typeof exit} */ ((code) => {
		if (!saving) exit(code);
		delayedExit ??= () => exit(code);
		stopAgents();
	});
	process.stdin.once("end", stopAgents);
	/** @param {unknown} error as from a write to the closed output */
	const crashLater = (error) => {
		if (!delayedExit) console.error(error);
		process.exit(1);
	};

	/** @param {Function} modify */
	const protect = (modify) => async (/** @type {unknown[]} */ ...args) => {
		if (saving++ === 0) {
			writeSync(DELAYS, "hold\n");
			process.on("uncaughtException", crashLater);
		}
		try {
			return await modify(...args);
		} finally {
			if (--saving === 0) {
				delayedExit?.();
				process.off("uncaughtException", crashLater);
				writeSync(DELAYS, "free\n");
			}
		}
	};

	// Pi does not tell when a change begins, nor export the class that makes it. Each runtime,
	// Pi's own too, calls refresh before it uses a login, so its store is wrapped there.
	const prototype = /** @type {any} */ (sdk.ModelRuntime.prototype);
	const refresh = prototype.refresh;
	const wrapped = new WeakSet();
	prototype.refresh = function (/** @type {unknown[]} */ ...args) {
		const store = this.credentials;
		if (!wrapped.has(store)) {
			wrapped.add(store);
			store.modify = protect(store.modify.bind(store));
		}
		return refresh.apply(this, args);
	};
}

/**
 * Returns a view of runtime in which each model request waits for leave.
 * @param {Job} job @param {sdk.ModelRuntime} runtime @returns {sdk.ModelRuntime}
 */
function gated(job, runtime) {
	/** @type {sdk.ModelRuntime["streamSimple"]} */
	const streamSimple = (model, transcript, options) => {
		const request = async () => {
			const compacting = job.session?.isCompacting && options?.sessionId !== job.session.sessionId;
			if (!(await ask(job, "request", { compacting })).ok) {
				void job.session?.abort();
				throw new Error("Stopped by pi-graph");
			}
			const stream = runtime.streamSimple(model, transcript, options);
			if (compacting) {
				job.summarized = true;
				void stream.result().then(({ usage }) => send(job, "usage", { usage }));
			}
			return stream;
		};
		return lazyStream(model, request, undefined, options?.signal);
	};
	return new Proxy(runtime, {
		get(target, key) {
			const member = key === "streamSimple" ? streamSimple : Reflect.get(target, key);
			return typeof member === "function" ? member.bind(target) : member;
		},
	});
}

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

/** @param {Job} job @param {Order} order @param {sdk.AgentSessionEvent} event */
function forward(job, order, event) {
	if (event.type === "message_update" && "delta" in event.assistantMessageEvent) {
		const { type, delta, contentIndex } = event.assistantMessageEvent;
		if (type === "text_delta") job.text += delta;
		if (type === "toolcall_delta" && order.submit) job.written.set(contentIndex, (job.written.get(contentIndex) ?? "") + delta);
		job.streamed += delta.length;
		job.timer ??= setTimeout(send, 30, job, "delta");
		// A flood can keep timers and orders waiting, so it is cut off here.
		job.replyLength += delta.length;
		if (job.replyLength > order.maxReply) void job.session?.abort();
	} else if (event.type === "tool_execution_start") {
		send(job, "tool", { tool: event.toolName });
	} else if (event.type === "message_end" && event.message.role === "assistant") {
		for (const [index, text] of job.written) {
			const call = event.message.content[index];
			if (call?.type === "toolCall" && call.name === order.submit?.name) keepText(call, text);
		}
		job.written.clear();
		job.replyLength = 0;
		send(job, "message", { message: event.message });
	} else if (event.type === "message_end" && event.message.role === "toolResult") {
		const content = order.toolOutput ? event.message.content.filter((part) => part.type === "text") : [];
		const { role, toolCallId, toolName, usage } = event.message;
		send(job, "message", { message: { role, toolCallId, toolName, usage, content } });
	} else if (event.type === "entry_appended" && "usage" in event.entry) {
		send(job, "usage", { usage: event.entry.usage });
	} else if (event.type === "compaction_end") {
		if (!job.summarized && event.result) send(job, "usage", { usage: event.result.usage });
		job.summarized = false;
	}
}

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
			const { ok = false, text = "" } = await ask(job, "submit", { call });
			return { content: [{ type: "text", text }], details: {}, isError: !ok, terminate: ok };
		},
	};
}

/** @param {Model} model @returns {string} */
const nameOf = (model) => `${model.provider}/${model.id}`;

/** @param {string} cwd @param {Order} order @returns {sdk.SettingsManager} */
function settingsFor(cwd, order) {
	const dir = sdk.getAgentDir();
	const settings = sdk.SettingsManager.create(cwd, dir, { projectTrusted: false });
	if (!sdk.hasTrustRequiringProjectResources(cwd)) return settings;
	const projectTrusted = new sdk.ProjectTrustStore(dir).get(order.project) ?? settings.getDefaultProjectTrust() === "always";
	return sdk.SettingsManager.create(cwd, dir, { projectTrusted });
}

/** @type {Record<string, (job: Job, order: Order) => Promise<object | void>>} */
const orders = {
	async hello() {
		return { pi: sdk.VERSION, node: process.versions.bun ? "" : process.versions.node };
	},

	async load(job, order) {
		const { cwd } = order;
		const modelRuntime = await (sharedRuntime ??= sdk.ModelRuntime.create());
		const settingsManager = settingsFor(cwd, order);
		const builtIn = { codemode: sdk.createCodemodeExtension, "tool-search": sdk.createToolSearchExtension, mcp: sdk.createMcpExtension };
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
			// The same, less a refresh of every provider.
			const resourceLoader = new sdk.DefaultResourceLoader({ ...base, ...resourceLoaderOptions });
			await resourceLoader.reload();
			job.services = { ...base, resourceLoader, diagnostics: [] };
		}

		const named = sdk.resolveCliModel({ cliModel: order.model, cliThinking: order.thinking, modelRuntime });
		const [provider, id] = [settingsManager.getDefaultProvider(), settingsManager.getDefaultModel()];
		const saved = provider && id ? `${provider}/${id}` : undefined;
		const started = context.model && modelRuntime.getProvider(context.model.provider) && context.model;
		const available = modelRuntime.getAvailableSnapshot();
		if (order.modelObject) job.model = order.modelObject;
		else if (order.model) job.model = named.model;
		else if (provider && id) job.model = modelRuntime.getModel(provider, id) ?? [started].find((m) => m && nameOf(m) === saved);
		else job.model = started ?? available[0];

		const { model } = job;
		const preferred = model && settingsManager.getModelThinkingLevel(model.provider, model.id);
		job.thinking = order.thinking ?? named.thinkingLevel ?? preferred ?? settingsManager.getDefaultThinkingLevel();
		const authorized = model && (modelRuntime.hasConfiguredAuth(model.provider) || !!(await modelRuntime.checkAuth(model.provider)));
		const objection = named.error ?? named.warning;
		return {
			saved, authorized, objection,
			model: model && nameOf(model),
			available: authorized && !objection ? [] : available.map(nameOf),
			modelsError: modelRuntime.getError(),
			extensionErrors: [
				...job.services.resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
				...job.services.diagnostics.filter(({ type }) => type === "error").map(({ message }) => message),
			],
		};
	},

	async open(job, order) {
		const services = /** @type {sdk.AgentSessionServices} */ (job.services);
		const { file, submit } = order;
		const { session } = await sdk.createAgentSession({
			...services,
			modelRuntime: gated(job, services.modelRuntime),
			sessionManager: file ? sdk.SessionManager.open(file, undefined, services.cwd) : sdk.SessionManager.inMemory(services.cwd),
			model: job.model,
			thinkingLevel: job.thinking,
			tools: order.allTools ? undefined : (order.tools ?? []),
			excludeTools: order.excluded,
			customTools: submit ? [submitTool(job, submit)] : [],
		});
		job.session = session;
		const transform = session.agent.transformContext;
		/** @param {import("@earendil-works/pi-ai").Tool} tool */
		const declare = (tool) => (tool.name === submit?.name ? { ...tool, parameters: submit.parameters } : tool);
		session.agent.transformContext = async (messages, signal) =>
			((await transform?.(messages, signal)) ?? messages)
				.filter((m) => m.role !== "custom" || m.customType !== RESUMED)
				.map((m) => (submit && m.role === "system" && m.toolsAdded ? { ...m, toolsAdded: m.toolsAdded.map(declare) } : m));
		session.subscribe((event) => forward(job, order, event));
		await session.bindExtensions({});
		return { tools: session.getAllTools().map(({ name }) => name) };
	},

	async prompt({ session }, order) {
		await session?.prompt(order.text ?? "", { expandPromptTemplates: order.expand ?? false });
	},

	// Only a message starts a run, so this one is recorded but never shown to the model.
	async resume({ session }) {
		await session?.sendCustomMessage({ customType: RESUMED, content: "Resumed.", display: false }, { triggerTurn: true });
	},

	async close({ id, session }) {
		jobs.delete(id);
		try {
			await session?.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
		} finally {
			session?.dispose();
		}
	},
};

/** @param {Order} order */
function receive(order) {
	/** @type {Job} */
	const job = jobs.get(order.job) ?? { id: order.job, queue: Promise.resolve(), questions: new Map(), text: "", streamed: 0, replyLength: 0, written: new Map() };
	if (order.op === "answer") {
		job.questions.get(order.question)?.(order);
		job.questions.delete(order.question);
		return;
	}
	jobs.set(job.id, job);
	if (order.op === "close") stop(job, order.kill);
	job.queue = job.queue
		.then(() => orders[order.op](job, order))
		.then(
			(facts) => send(job, "done", { op: order.op, facts }),
			(error) => send(job, "done", { op: order.op, error: String(error?.message || error) }),
		);
}

/** @param {sdk.ExtensionAPI} pi */
export default function host(pi) {
	watchChildren();
	protectLogins();
	pi.registerCommand("pi-graph-host", {
		async handler(args, ctx) {
			context = ctx;
			receive(JSON.parse(args));
		},
	});
}
