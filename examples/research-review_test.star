load("./research-review.star", "main")

def reviewed(verdicts, **more):
    return rehearse(main, input = {"task": "Cache it"}, replies = {
        "facts": "some facts",
        "risks": "some risks",
        "repair": "the missing proof",
        "write": ["draft 1", "draft 2", "draft 3"],
        "review": [{"json": {"verdict": verdict, "issues": ["too thin"]}} for verdict in verdicts],
    }, **more)

def test_the_writer_waits_for_both_researchers():
    run = reviewed(["approve"])
    assert.eq(run.path, ["facts", "risks", "write", "review"])
    assert.contains(run.prompts("write")[0], "some facts")
    assert.contains(run.prompts("write")[0], "some risks")
    assert.eq(run.get("result"), "draft 1")

def test_missing_evidence_is_researched():
    run = reviewed(["research", "approve"])
    assert.contains(run.prompts("repair")[0], "too thin")
    assert.contains(run.prompts("write")[1], "the missing proof")

def test_three_rejections_fail_the_run_and_keep_the_last_draft():
    run = reviewed(["rewrite"], status = "failed")
    assert.contains(run.error, "too thin")
    assert.eq(run.get("result"), "draft 3")
    assert.eq(run.prompts("repair"), [])
