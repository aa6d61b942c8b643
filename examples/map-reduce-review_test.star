load("./map-reduce-review.star", "main")

def found(severity):
    return {"json": {"findings": [{"line": 7, "severity": severity, "problem": "a race"}]}, "costUsd": 0.25}

def reviewed(files, replies):
    return rehearse(main, input = {"task": "locking"}, replies = replies | {"scout": {"json": {"files": files}}, "report": "The report"})

def test_each_file_has_a_reviewer_and_the_worst_comes_first():
    run = reviewed(["a.go", "b.go", "c.go"], {"review": found(1), "review[1]": found(3)})
    assert.contains(run.prompts("review[2]")[0], "Review c.go")
    assert.eq([finding["file"] for finding in run.get("ranked.findings")], ["b.go", "a.go", "c.go"])
    assert.eq(run.cost_usd, 0.75)

def test_a_failed_review_is_named_and_stops_nothing():
    run = reviewed(["a.go", "b.go"], {"review": found(2), "review[0]": {"error": "overloaded"}})
    assert.eq(run.get("ranked.unreviewed"), ["a.go"])
    assert.eq(run.warnings, ["FAILED_ITEMS"])

def test_no_files():
    assert.eq(reviewed([], {}).get("ranked"), {"findings": [], "unreviewed": []})
