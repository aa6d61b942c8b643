# A scout lists the files that matter, each gets a reviewer of its own, plain code
# ranks the findings, and one agent writes them up.

def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}

scout = agent("scout", "List the files here, at most 20, that must be read to do this: {{input.task}}", read_only = True, output = "scouted",
              response = response(schema = record(files = {"type": "array", "items": {"type": "string"}, "maxItems": 20})))

FINDING = record(line = {"type": "integer"}, severity = {"enum": [1, 2, 3]}, problem = {"type": "string"})
review = agent("review", "Review {{file}} for this: {{input.task}}\nReport only what you can point to. Severity 1 is a nit, and 3 a defect.",
               purpose = "reviewer", read_only = True, output = "reviews", for_each = for_each("scouted.files", as_ = "file"),
               response = response(schema = record(findings = {"type": "array", "items": FINDING})),
               retry = retry(max_attempts = 2), idempotent = True, on_error = on_error("continue"))

def rank(files, reviews):
    findings = [dict(finding, file = file) for file, review in zip(files, reviews) for finding in review.get("findings", [])]
    return {"findings": sorted(findings, key = lambda f: -f["severity"]), "unreviewed": [r["item"] for r in reviews if "error" in r]}

ranked = call("rank", rank, args = {"files": "scouted.files", "reviews": "reviews"}, output = "ranked")
report = agent("report", "Write a short review of {{input.task}} from this, worst first, and name any unreviewed file: {{ranked}}",
               tools = [], output = "report")

main = graph(
    "map-reduce-review",
    entry = scout,
    edges = [edge(scout, review, ranked, report)],
    limits = limits(max_concurrency = 8, max_cost_usd = 5, max_tokens = 5000000),
    policy = policy(allow_non_interactive = True),
)
