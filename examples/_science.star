# The study behind science-research.star and science-research-auto.star. Discovery
# skips a file whose name starts with _, and `pi-graph new` writes this one along with either.
#
# The state stays small: each round replaces the findings and the debate, `weigh` keeps
# a short summary of all rounds, and the report goes to a file.

def thinker(id, prompt, **more):
    return agent(id, "Question: %s\n%s" % (INPUT.task, prompt), read_only = True, **more)

scope = thinker("scope", "State the hypotheses, what would refute each, and what is out of scope. Be brief.")

findings = parallel([
    thinker(id, "Scope: %s\nKnown so far: %s\nExamine the %s. Keep what you can cite apart from what you infer." % (scope.out, OUT.weigh, id))
    for id in ["evidence", "mechanisms", "alternatives"]
])
defend = thinker("defend", "%s\nArgue, in at most 300 words, for the conclusion that these findings best support." % findings.out)
attack = thinker("attack", "%s\nAttack this argument at its weakest step, in at most 300 words: %s" % (findings.out, defend.out))
weigh = thinker("weigh", """Known so far: %s
%s
For: %s
Against: %s
Sum up all that still stands. List only the gaps that another round could close.""" % (OUT.weigh, findings.out, defend.out, attack.out),
                purpose = "reviewer", returns = {"summary": field(str, max_length = 4000), "gaps": [str]})

report = thinker("report", "Scope: %s\nConclusions: %s\nWrite the report in Markdown, with its limits and open questions." % (scope.out, weigh.out),
                 response = response(storage = "artifact", media_type = "text/markdown", max_bytes = 262144))

def science(name, *gate):
    """Returns the study as a graph, with the steps of gate after its scope."""
    return graph(name, policy = policy(allow_non_interactive = True), limits = limits(max_cost_usd = 6), flow = [
        scope,
        gate,
        loop(findings, defend, attack, weigh, until = not_(weigh.out.gaps), at_most = 2, otherwise = []),
        report,
    ])
