load("./map-reduce-review.star", "main")

def found(file, severity):
    return {"json": [{"file": file, "line": 7, "severity": severity, "problem": "a race"}], "costUsd": 0.25}

def reviewed(files, *reviews):
    replies = {"reviews[%d]/review" % i: review for i, review in enumerate(reviews)}
    return rehearse(main, input = {"task": "locking"}, replies = replies | {"scout": {"json": files}, "report": "The report"})

def test_each_file_has_a_reviewer_and_the_worst_comes_first():
    run = reviewed(["a.go", "b.go"], found("a.go", 1), found("b.go", 3))
    assert.contains(run.prompts("review")[1], "Review b.go")
    assert.eq([finding["file"] for finding in run.get("outputs.rank")], ["b.go", "a.go"])
    assert.eq(run.cost_usd, 0.5)

def test_a_failed_review_is_named_and_stops_nothing():
    run = reviewed(["a.go", "b.go"], {"error": "overloaded"}, found("b.go", 2))
    assert.contains(run.prompts("report")[0], '"item": "a.go"')
    assert.eq(run.gaps, ["reviews[0]"])

def test_no_files():
    assert.eq(reviewed([]).get("outputs.rank"), [])
