# A scout lists the files that matter, each gets a reviewer of its own, plain code
# ranks the findings, and one agent writes them up.

scout = agent("scout", "List the files here, at most 20, that must be read to do this: %s" % INPUT.task, read_only = True, returns = field([str], max_items = 20))

def review(file):
    return agent("review", "Review %s for this: %s\nReport only what you can point to. Severity 1 is a nit, and 3 a defect." % (file, INPUT.task),
                 read_only = True, returns = [{"file": str, "line": int, "severity": one_of(1, 2, 3), "problem": str}])

reviews = each("reviews", scout.out, review, on_error = on_error("continue"))

def rank(reviews):
    """A review that failed is a dict, which names its file."""
    found = sum([r for r in reviews if type(r) == "list"], [])
    return sorted(found, key = lambda f: -f["severity"]) + [r for r in reviews if type(r) == "dict"]

main = graph("map-reduce-review", policy = policy(allow_non_interactive = True), flow = [
    scout,
    reviews,
    call("rank", rank, args = {"reviews": reviews.out}),
    agent("report", "Write a short review of %s from this, worst first, and name any file whose review failed: %s" % (INPUT.task, OUT.rank), tools = []),
])
