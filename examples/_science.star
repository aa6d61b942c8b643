# The study behind science-research.star and science-research-auto.star. Discovery
# skips a file whose name starts with _, so copy this one along with either.
#
# The state stays small: `working` lasts one round, `memory` is a short summary of
# all rounds, and the report goes to a file.

def _thinker(id, prompt, **more):
    return agent(id, "Question: {{input.task}}\n" + prompt, read_only = True, **more)

def _speaker(id, prompt):
    talk = shared(messages_path = "working.debate", capture = "assistant-only", max_stored_messages = 4, max_message_bytes = 4096)
    return _thinker(id, "Findings: {{working.findings}}\n%s Use at most 300 words." % prompt, context = talk, response = response(store_output = False))

_ANGLES = {"evidence": "the direct evidence", "mechanism": "the mechanisms that could explain it", "rivals": "rival explanations and known failures"}
_MEMORY = {"summary": {"type": "string", "maxLength": 4000}, "gaps": {"type": "array", "items": {"type": "string"}, "maxItems": 5}}

def science(name, ask):
    """Returns the study as a graph. With ask, a person approves its scope first."""
    scope = _thinker("scope", "State the hypotheses, what would refute each, and what is out of scope. Be brief.", output = "scope")
    begin = assign("begin_round", put("rounds", 1))
    branches = [
        _thinker(id, "Scope: {{scope}}\nKnown so far: {{memory}}\nExamine %s. Keep what you can cite apart from what you infer." % angle, output = "working.findings")
        for id, angle in _ANGLES.items()
    ]
    defend = _speaker("defend", "Argue for the conclusion that they best support.")
    attack = _speaker("attack", "Attack the argument just made, at its weakest step.")
    weigh = _thinker("weigh", "Known so far: {{memory}}\nFindings: {{working.findings}}\nDebate: {{working.debate}}\n" +
                              "Sum up all that still stands. List only the gaps that another round could close.", output = "memory",
                     purpose = "reviewer", response = response(schema = {"type": "object", "properties": _MEMORY, "required": list(_MEMORY)}))
    tidy = assign("tidy", unset("working"))
    report = _thinker("report", "Scope: {{scope}}\nConclusions: {{memory}}\nWrite the report in Markdown, with its limits and open questions.", output = "report",
                      response = response(storage = "artifact", media_type = "text/markdown", max_bytes = 262144))

    approve = human("approve", "{{scope}}\n\nStudy the question within this scope?", kind = "confirm", output = "approved") if ask else None
    return graph(
        name,
        entry = scope,
        edges = [edge(scope, approve if ask else begin), edge(begin, branches, defend, attack, weigh, tidy)],
        routes = ([route(approve, when(truthy("approved"), begin), default = END)] if ask else []) +
                 [route(tidy, when(all_of(exists("memory.gaps.0"), lt("rounds", 2)), begin), default = report)],
        reducers = {"working.findings": "collect", "rounds": "sum"},
        limits = limits(max_steps = 15, max_cost_usd = 6, max_tokens = 4000000, max_state_bytes = 524288),
        state_policy = {"paths": {"memory": {"maxBytes": 32768}}},
        policy = policy(allow_non_interactive = True),
        result = result(paths = ["memory", "report"] + (["approved"] if ask else [])),
    )
