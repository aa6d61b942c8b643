load("./research-review.star", "main")

def reviewed(*verdicts):
    return rehearse(main, input = {"task": "Cache it"}, replies = {
        "facts": "some facts",
        "risks": "some risks",
        "repair": "the missing proof",
        "write": ["draft 1", "draft 2", "draft 3"],
        "review": [{"json": {"verdict": verdict, "issues": ["too thin"]}} for verdict in verdicts],
    })

def test_the_writer_waits_for_both_researchers():
    run = reviewed("approve")
    assert.eq(run.path, ["facts", "risks", "write", "review", "count", "accept"])
    assert.contains(run.prompts("write")[0], "some facts")
    assert.contains(run.prompts("write")[0], "some risks")
    assert.eq(run.result, {"result": {"approved": True, "answer": "draft 1"}})

def test_missing_evidence_is_researched():
    run = reviewed("research", "approve")
    assert.contains(run.prompts("repair")[0], "too thin")
    assert.contains(run.prompts("write")[1], "the missing proof")

def test_three_rejections_give_the_best_effort():
    run = reviewed("rewrite")
    assert.eq(run.get("result"), {"approved": False, "answer": "draft 3", "issues": ["too thin"]})
    assert.eq(run.prompts("repair"), [])

def test_the_longest_way_fits_the_limits():
    assert.eq(reviewed("research").path[-1], "best_effort")
