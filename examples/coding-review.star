# A coder who remembers its work, a reviewer who does not, and a person who has the last word.

load("@std//patterns.star", "VERDICT")

code = agent("code", """Implement this, run the tests that cover it, and say what you changed: {{input.task}}
Mend anything that is listed here: {{feedback}}""", context = thread(), output = "change")

review = agent("review", """The task was: {{input.task}}
Its author reports: {{change}}
Read the code itself. Approve only if it does the task and is tested. Give each issue with its file.""",
               purpose = "reviewer", read_only = True, output = "review", response = VERDICT)

note = assign("note", put("rounds", 1), copy("feedback", "review.issues"))
decide = human("decide", "{{change}}\n\nOpen issues: {{review.issues}}\nWhat should happen to this change?",
               kind = "select", options = ["accept", "revise", "abandon"], output = "decision")
explain = human("explain", "What should change?", output = "feedback")

main = graph(
    "coding-review",
    entry = code,
    edges = [edge(code, review, note), edge(explain, code)],
    routes = [
        # After three rounds the person decides on each further one.
        route(note, when(any_of(truthy("review.approved"), gte("rounds", 3)), decide), default = code),
        route(decide, when(eq("decision", "revise"), explain), default = END),
    ],
    reducers = {"rounds": "sum"},
    limits = limits(max_steps = 40, max_cost_usd = 8, max_tokens = 10000000),
    result = result(paths = ["decision", "change", "review"]),
)
