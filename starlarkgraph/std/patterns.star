"""Common shapes of workflow, each as one node.

A pattern returns a subgraph node, so it goes wherever a node does: in an edge,
inside another pattern, or twice in one graph. The nodes that you give it have a
state of their own, and see of the graph around them only what `input` passes in,
by default {"task": "input.task"}. Any further keyword, such as output, for_each
or on_error, is the node's.
"""

# The reply that review_loop expects of a reviewing agent.
VERDICT = response(schema = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "issues": {"type": "array", "items": {"type": "string"}}},
    "required": ["approved", "issues"],
})

def review_loop(id, work, review, rounds = 3, approved = None, input = None, **node):
    """Runs work and then review, until review approves or the rounds are used up.

    Args:
      work: the node that makes or mends. It can read the last review at review's output.
      review: the node that judges.
      rounds: how often work may run. After the last, the loop ends with its best effort.
      approved: the condition that ends the loop. Default: `approved` is true in review's output.

    Output: `approved`, `rounds`, and the last outputs of work and review at their own paths.
    """
    _check("review_loop", [work, review], ["approved", "rounds"], rounds)
    if type(approved) == "NoneType":
        approved = eq(review.output + ".approved", True)
    count = assign("count_round", put("rounds", 1))
    return _pattern(
        id,
        input,
        node,
        steps = 3 * rounds + 1,
        gives = ["approved", "rounds", work.output, review.output],
        entry = work,
        edges = [edge(work, review, count)],
        routes = [route(
            count,
            when(approved, assign("accepted", put("approved", True))),
            when(gte("rounds", rounds), assign("best_effort", put("approved", False))),
            default = work,
        )],
        reducers = {"rounds": "sum"},
    )

def panel(id, members, judge, input = None, **node):
    """Runs members side by side, and then judge.

    Args:
      members: a list of nodes, which do not see each other. One whose failure is
        handled by on_error("continue") is left out; the panel fails if all are.
      judge: the node that decides. It can read `opinions`: the members' outputs by their ids.

    Output: `opinions`, and judge's output at its own path.
    """
    _check("panel", _several("panel", members) + [judge], ["opinions"])
    gather = call("gather_opinions", _gather, args = {member.id: member.output for member in members}, output = "opinions")
    return _pattern(
        id,
        input,
        node,
        steps = 3,
        width = len(members),
        gives = ["opinions", judge.output],
        entry = members,
        edges = [edge(members, gather, judge)],
    )

def _gather(**opinions):
    return opinions or fail("no member of the panel gave an opinion")

def debate(id, speakers, judge, rounds = 2, input = None, **node):
    """Lets speakers take turns for some rounds, and then runs judge.

    Args:
      speakers: a list of nodes, in the order in which they speak.
      judge: the node that decides.
      rounds: how often each speaker speaks.

    All can read `transcript`: what has been said so far, as a list of {speaker, said}.

    Output: `transcript`, and judge's output at its own path.
    """
    _check("debate", _several("debate", speakers) + [judge], ["transcript", "rounds"], rounds)
    turns = []
    for speaker in speakers:
        args = {"transcript": "transcript", "by " + speaker.id: speaker.output}
        turns += [speaker, call("note_" + speaker.id, _note, args = args, output = "transcript")]

    # A speaker that fails in the next round must not seem to repeat itself.
    count = assign("count_round", put("rounds", 1), *[unset(path) for path in {speaker.output: None for speaker in speakers}])
    return _pattern(
        id,
        input,
        node,
        steps = (len(turns) + 1) * rounds + 1,
        gives = ["transcript", judge.output],
        entry = speakers[0],
        initial_state = {"transcript": []},
        edges = [edge(*(turns + [count]))],
        routes = [route(count, when(gte("rounds", rounds), judge), default = speakers[0])],
        reducers = {"rounds": "sum"},
    )

def _note(transcript, **turn):
    return transcript + [{"speaker": key.removeprefix("by "), "said": said} for key, said in turn.items()]

def approval_gate(id, prompt, required = True, input = None, **node):
    """Asks a person for a yes, and after a no asks why. The two gates are `approve` and `explain`.

    Args:
      prompt: the question, a template over what `input` passes in.
      required: whether a no fails the node, so that nothing after it runs. With
        False, route on the output, or make the gate the review of a review_loop.

    Output: `approved`, and after a no `reason`.
    """
    approve = human("approve", prompt, kind = "confirm", output = "approved")
    explain = human("explain", "Why not?", output = "reason")
    return _pattern(
        id,
        input,
        node,
        steps = 3,
        gives = ["approved", "reason"],
        entry = approve,
        edges = [edge(explain, call("rejected", _reject, args = {"reason": "reason"}) if required else END)],
        routes = [route(approve, when(eq("approved", True), END), default = explain)],
    )

def _reject(reason):
    fail("it was not approved: %s" % (reason,))

def _pattern(id, input, node, steps, gives, width = 1, **flow):
    # The shape bounds the run, so the count of attempts only has to leave room for retries.
    bounds = limits(max_steps = steps, max_node_runs = 100 * steps * width)
    inner = graph(id, limits = bounds, result = result(paths = gives), **flow)
    return subgraph(id, inner, input = {"task": "input.task"} if input == None else input, **node)

def _several(pattern, nodes):
    if type(nodes) != "list" or not nodes:
        fail("%s: got %s, want a list of one or more nodes" % (pattern, "an empty list" if nodes == [] else type(nodes)))
    return nodes

def _check(pattern, nodes, taken, rounds = 1):
    if type(rounds) != "int" or rounds < 1:
        fail("%s: got %r for rounds, want a whole number from 1" % (pattern, rounds))
    for node in nodes:
        if type(node) != "node":
            fail("%s: got %s, want a node such as agent(...)" % (pattern, type(node)))
        if node.output.split(".")[0] in taken:
            fail("%s: node %r has the output %r, where the pattern writes; give it another" % (pattern, node.id, node.output))
