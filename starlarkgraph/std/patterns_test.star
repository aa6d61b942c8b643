load("@std//patterns.star", "VERDICT", "approval_gate", "debate", "panel", "review_loop")

YES = {"json": {"approved": True, "issues": []}}
NO = {"json": {"approved": False, "issues": ["too long"]}}

def thinker(id, prompt = "", **more):
    return agent(id, "{{input.task}} " + prompt, read_only = True, **more)

def chain(*nodes):
    """Returns a graph that runs nodes in turn, and that must have no warning."""
    start = assign("start", put("begun", True))
    g = graph("g", entry = start, edges = [edge(start, *nodes)], limits = limits(max_steps = 9))
    assert.eq(warnings(g), [])
    return g

write = thinker("write", "{{review.issues}}", output = "draft")
review = thinker("review", "{{draft}}", output = "review", response = VERDICT)
judge = thinker("judge", "{{opinions}}", output = "verdict")
TASK = {"task": "Tea"}

def test_review_loop_revises_until_approved():
    run = rehearse(chain(review_loop("loop", write, review, output = "final")), TASK, {"write": ["one", "two"], "review": [NO, YES]})
    assert.eq(run.get("final"), {"approved": True, "rounds": 2, "draft": "two", "review": YES["json"]})
    assert.eq(run.prompts("write")[0].strip(), "Tea")
    assert.contains(run.prompts("write")[1], "too long")

def test_review_loop_ends_with_its_best_effort():
    for rounds in [1, 3, 60]:
        run = rehearse(chain(review_loop("loop", write, review, rounds = rounds, output = "final")), TASK, {"write": "one", "review": NO})
        assert.eq(run.get("final"), {"approved": False, "rounds": rounds, "draft": "one", "review": NO["json"]})
        assert.eq(run.path_in("loop")[-1], "best_effort")

def test_review_loop_takes_any_condition():
    check = command("check", ["make"], allow_failure = True)
    loop = review_loop("loop", thinker("fix", "{{outputs.check.stderr}}"), check, approved = truthy("outputs.check.ok"))
    run = rehearse(chain(loop), TASK, {"fix": "done", "check": [{"exitCode": 2}, {"exitCode": 0}]})
    assert.eq(run.get("outputs.loop.rounds"), 2)

def test_one_pattern_twice():
    first = review_loop("first", write, review, output = "a")
    second = review_loop("second", write, review, input = {"task": "a.draft"}, output = "b")
    run = rehearse(chain(first, second), TASK, {"first/write": "Green tea", "first/review": [NO, YES], "write": "Done", "review": YES})
    assert.eq([run.get("a.rounds"), run.get("b.rounds")], [2, 1])
    assert.eq(run.prompts("second/write")[0].strip(), "Green tea")

def test_panel():
    g = chain(panel("board", [thinker(id, on_error = on_error("continue")) for id in ["a", "b"]], judge, output = "ruling"))
    run = rehearse(g, TASK, {"a": "Hot", "b": "Cold", "judge": "Hot"})
    assert.eq(run.get("ruling"), {"opinions": {"a": "Hot", "b": "Cold"}, "verdict": "Hot"})
    assert.contains(run.prompts("judge")[0], "Cold")

    down = {"error": "overloaded"}
    assert.eq(rehearse(g, TASK, {"a": down, "b": "Cold", "judge": "Cold"}).get("ruling.opinions"), {"b": "Cold"})
    assert.contains(rehearse(g, TASK, {"a": down, "b": down}, status = "failed").error, "no member")

def test_debate():
    speakers = [thinker(id, "{{transcript}}", on_error = on_error("continue")) for id in ["pro", "con"]]
    g = chain(debate("talk", speakers, thinker("judge", "{{transcript}}", output = "verdict"), output = "ruling"))
    run = rehearse(g, TASK, {"pro": ["p1", "p2"], "con": ["c1", {"error": "overloaded"}], "judge": "pro"})
    assert.eq([(turn["speaker"], turn["said"]) for turn in run.get("ruling.transcript")], [("pro", "p1"), ("con", "c1"), ("pro", "p2")])
    assert.contains(run.prompts("pro")[1], "c1")
    assert.contains(run.prompts("judge")[0], "p2")

def test_approval_gate_holds_back_what_follows():
    g = chain(approval_gate("gate", "Brew {{input.task}}?"), thinker("brew"))
    assert.eq(rehearse(g, TASK, status = "interrupted").prompts("approve"), ["Brew Tea?"])
    assert.eq(rehearse(g, TASK, {"brew": "Brewed"}, {"approve": True}).path[-1], "brew")
    run = rehearse(g, TASK, answers = {"approve": False, "explain": "too late"}, status = "failed")
    assert.contains(run.error, "not approved: too late")
    assert.lacks(run.path, "brew")

def test_patterns_nest():
    board = panel("board", [thinker("a", "{{input.feedback}}"), thinker("b")], judge,
                  input = {"task": "input.task", "feedback": "answer.reason"}, output = "ruling")
    gate = approval_gate("gate", "Take {{input.verdict}}?", required = False, input = {"verdict": "ruling.verdict"}, output = "answer")
    run = rehearse(chain(review_loop("loop", board, gate, output = "final")), TASK,
                   {"a": "Hot", "b": "Cold", "judge": ["hot tea", "iced tea"]}, {"approve": [False, True], "explain": "It is July"})
    assert.eq(run.prompts("approve"), ["Take hot tea?", "Take iced tea?"])
    assert.contains(run.prompts("loop/board/a")[1], "It is July")
    assert.eq([run.get("final.approved"), run.get("final.ruling.verdict")], [True, "iced tea"])

def test_mistakes_are_named():
    assert.fails(lambda: review_loop("loop", write, review, rounds = 0), "got 0 for rounds")
    assert.fails(lambda: review_loop("loop", "write", review), "got string, want a node")
    assert.fails(lambda: review_loop("loop", write, thinker("r", output = "approved")), "where the pattern writes")
    assert.fails(lambda: panel("board", [], judge), "got an empty list")
    assert.fails(lambda: debate("talk", write, judge), "want a list")
