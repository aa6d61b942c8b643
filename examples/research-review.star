# Two researchers work side by side, a writer drafts, and an independent reviewer
# approves, asks for a rewrite or asks for more evidence, for at most three rounds.

def researcher(id, brief):
    return agent(id, "Task: %s\n%s\nRead the files here if they bear on it. Give short notes, and say what each rests on." % (INPUT.task, brief), read_only = True)

notes = parallel(
    researcher("facts", "Find what is known, and the main options."),
    researcher("risks", "Find what could go wrong, and the best objections."),
)

# OUT names a node that is defined further down. In the first round it has no output yet.
repair = researcher("repair", "A reviewer found these gaps in the evidence; close them: %s" % OUT.review.issues)

write = agent("write", """Task: %s
Write the answer from these notes, conclusion first, and reply with the whole text: %s
%s
If a reviewer has raised issues, mend each: %s""" % (INPUT.task, notes.out, repair.out, OUT.review.issues),
              read_only = True, context = thread(), output = "result")

review = agent("review", """Task: %s
Draft: %s
Approve if it does the task and is right. Ask for research if a claim lacks evidence, and for a rewrite if the text is at fault.""" % (INPUT.task, write.out),
               purpose = "reviewer", read_only = True, returns = {"verdict": one_of("approve", "rewrite", "research"), "issues": [str]})

main = graph("research-review", policy = policy(allow_non_interactive = True), limits = limits(max_cost_usd = 3), flow = [
    notes,
    loop(
        branch(when(eq(review.out.verdict, "research"), repair)),
        write,
        review,
        until = eq(review.out.verdict, "approve"),
        at_most = 3,
    ),
])
