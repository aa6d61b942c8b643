// What the server sends the page. Each type mirrors the Go type of the same name.

interface Point { x: number; y: number }
interface Rect extends Point { width: number; height: number }
interface Usage {
	inputTokens: number; outputTokens: number; cacheReadTokens: number; cacheWriteTokens: number; turns: number;
	costUsd: number; subscriptionUsd?: number;
}
interface Failure { code: string; message: string }
interface Wait extends Failure { model: string; until: number }
interface Fault extends Failure { at: number; until?: number }
interface Spending { costUsd?: number; subscriptionUsd?: number }
/** The page alone has "source", which is plain text in a fixed width. */
type Form = "json" | "terminal" | "patch" | "time" | "source";
interface Field { title: string; note?: string; text: string; form?: Form; file?: string; folded?: boolean }
interface Gate {
	id: string; instance: string; kind: string; prompt: string; options?: string[]; expiresAt?: string;
	earlier?: unknown;
}

interface Progress extends Spending {
	status?: string; visits?: number; attempt?: number; ms?: number; model?: string; until?: number;
	items?: Record<string, number>; reused?: number; chars?: number; doing?: string; reason?: string;
}
interface Box extends Rect, Progress {
	kind: string; title: string; caption?: string; instance?: string; many?: boolean; opens?: string; opened?: string;
	wave?: number;
}
interface Link {
	kind: string; from: number; to: number; lines?: string[]; points: Point[]; label?: Rect; taken?: number;
	active?: boolean; implicit?: boolean;
}
interface Picture { width: number; height: number; boxes: Box[]; links: Link[]; note?: string }

interface Frame {
	runId: string; graphName: string; status: string; standing: string; liveness: string; pid?: number;
	rehearsal?: boolean; reuse?: { reused: number; ran: number; savedUsd: number; inPlace?: string[] };
	inheritedUsage?: Usage; flaggedBy?: string;
	step: number; usage: Usage; ms: number; error?: string; errorCode?: string; warnings?: Failure[]; problem?: Failure;
	interrupts?: Gate[]; gates: number; firstStep: number; lastStep: number; atStep: number; atMs: number;
	picture: Picture; waits?: Wait[]; slider: Slider; titles: Record<string, string>; hasFailures?: boolean;
}
interface Frame { onlyWaits?: boolean; starting?: boolean; resumedInVain?: number; said?: string } // news in Go
interface Slider { title?: string; first: number; last: number; at: number }
interface Part {
	kind: string; text: string; model?: string; tool?: string; arguments?: string; failed?: boolean;
	unfinished?: boolean; subject?: string; command?: string; diff?: FileDiff;
}
interface Hunk { old: number; new: number; lines: string[] }
interface FileDiff { path: string; note?: string; added: number; deleted: number; hunks: Hunk[]; more?: number }
/** An element in Go. */
interface Piece { tag?: string; text?: string; href?: string; start?: number; children?: Piece[] }
interface Layout { markdown?: Piece[]; files?: FileDiff[]; problem?: string }
interface Attempt {
	index: number; visit: number; attempt: number; step: number; status: string; model?: string; ms: number;
	usage: Usage; error?: Failure; faults?: Fault[]; recall?: string; steers?: Steer[];
	asked: Field[]; parts: Part[]; live?: string; gave: Field[]; writes: Field[];
}
interface Lead { instance: string; title: string; status?: string; attempt?: number; within?: string[] }
/** A failure in Go. */
interface Gap extends Lead, Failure { item?: string; allowed?: boolean }
interface Detail extends Progress {
	title: string; kind: string; caption?: string; instance: string; trail: Lead[]; cells?: string; statuses?: string[];
	nests?: boolean; subgraphs?: string[]; cellAttempts?: number[];
	failures?: Gap[]; failureCount?: number; cause?: Lead;
	inside?: Lead[]; attempts: number; shown?: Attempt; fields: Field[]; settings: Field[];
	controls?: { gate?: Gate; agent?: string; canStop?: boolean };
}
interface Entry extends Field { path: string[]; bytes: number; large?: boolean }
interface StateView {
	step: number; changes: { before?: Entry; after?: Entry }[]; members: Entry[]; moreChanges: number;
	moreMembers: number;
}
interface Bar extends Spending {
	from: number; to: number; status: string; instance: string; index: number; count: number; model?: string;
}
interface Row extends Spending {
	title: string; instance: string; attempts: number; ms: number; tokens: number; reused?: number; lanes: Bar[][];
}
interface Timeline { ms: number; rows: Row[]; more: number }
interface Line {
	seq: number; time: number; type: string; instance?: string; name?: string; until?: number; text?: string;
}
interface Listing {
	runId: string; graphName: string; standing: string; step: number; costUsd: number; updatedAt: string;
	rehearsal?: boolean; subscriptionUsd?: number; waitsFor?: string; waitsUntil?: string; task?: string;
	error?: string; gapCount?: number; hasFailures?: boolean; openGates?: number; reused?: number;
}
interface Catalog {
	graphs: { ref: string; name: string; scope: string; description: string; valid: boolean; input: InputForm }[];
	note: string;
}
interface Preview {
	name: string; file: string; valid: boolean;
	findings: { level: string; title: string; message: string; excerpt: string }[]; picture?: Picture; detail?: Detail;
}
interface Steer { text: string; by?: string; read?: boolean }
interface InputField {
	path: string[]; kind: "text" | "number" | "choice" | "lines" | "json"; title?: string; description?: string;
	required?: boolean; choices?: string[]; default?: string; value?: string;
}
interface InputForm { fields: InputField[]; takesTask?: boolean }
interface Setup {
	limits: Record<string, number>; model: string; dir: string; modelFor: Record<string, string>; fallbacks: string[];
	input: InputForm;
}
interface Forecast { instance: string; title: string; fate: string; why?: string; prompt?: string }
interface RerunPreview { tasks: Forecast[]; more: number; reused: number; run: number; savedUsd: number }
/** A button in Go. */
interface Remedy { action: string; label: string; purpose: string; route: string; body: { run: string } }
interface Outcome { runId?: string; notices?: string[]; confirm?: { id: string; question: string; detail: string } }

/** What can be put inside an element. Anything but a node becomes text. */
type Content = Node | string | number | false | null | undefined | Content[];
