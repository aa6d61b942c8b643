# Two researchers work side by side, a writer drafts, and an independent reviewer
# approves, asks for a rewrite or asks for more evidence, for at most three rounds.

def researcher(id, brief):
    prompt = "Task: {{input.task}}\n\n%s Read the files here if they bear on it. Give short notes, and say what each rests on."
    return agent(id, prompt % brief, read_only = True, output = "notes." + id, retry = retry(max_attempts = 2), idempotent = True)

facts = researcher("facts", "Find what is known, and the main options.")
risks = researcher("risks", "Find what could go wrong, and the best objections.")
repair = researcher("repair", "A reviewer found these gaps in the evidence; close them:\n{{review.issues}}\n")

write = agent("write", """Task: {{input.task}}
Write the answer from these notes, conclusion first, and reply with the whole text: {{notes}}
If a reviewer has raised issues, mend each: {{review.issues}}""", read_only = True, context = thread(), output = "draft")

VERDICT = {"verdict": {"enum": ["approve", "rewrite", "research"]}, "issues": {"type": "array", "items": {"type": "string"}}}
review = agent("review", """Task: {{input.task}}
Draft: {{draft}}
Approve if it does the task and is right. Ask for research if a claim lacks evidence, and for a rewrite if the text is at fault.""",
               purpose = "reviewer", read_only = True, output = "review",
               response = response(schema = {"type": "object", "properties": VERDICT, "required": list(VERDICT)}))

count = assign("count", put("rounds", 1))
accept = assign("accept", put("result.approved", True), copy("result.answer", "draft"))
best_effort = assign("best_effort", put("result.approved", False), copy("result.answer", "draft"), copy("result.issues", "review.issues"))

main = graph(
    "research-review",
    entry = [facts, risks],
    edges = [edge([facts, risks], write, review, count), edge(repair, write)],
    routes = [route(count, when(eq("review.verdict", "approve"), accept), when(gte("rounds", 3), best_effort),
                    when(eq("review.verdict", "research"), repair), default = write)],
    reducers = {"rounds": "sum"},
    limits = limits(max_steps = 16, max_cost_usd = 3),
    policy = policy(allow_non_interactive = True),
)
