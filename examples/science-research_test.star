load("./science-research.star", "main")

def study(gaps = [[]], **more):
    replies = {id: [id + " 1", id + " 2"] for id in ["scope", "evidence", "mechanism", "rivals", "defend", "attack", "report"]}
    replies["weigh"] = [{"json": {"summary": "Likely", "gaps": left}} for left in gaps]
    return rehearse(main, input = {"task": "Why is the sky blue?"}, replies = replies, **more)

def test_only_the_scope_is_paid_for_before_approval():
    run = study(status = "interrupted")
    assert.eq(run.path, ["scope", "approve"])
    assert.contains(run.prompts("approve")[0], "scope 1")

def test_a_refused_scope_ends_the_study():
    assert.eq(study(answers = {"approve": False}).result, {"approved": False})

def test_the_longest_study_fits_the_limits():
    run = study(gaps = [["At dusk?"]], answers = {"approve": True})
    assert.eq(run.get("rounds"), 2)
    assert.eq(run.get("report.preview"), "report 1")
