load("./science-research.star", "main")

def study(gaps = [[]], **more):
    replies = {id: [id + " 1", id + " 2"] for id in ["scope", "evidence", "mechanisms", "alternatives", "defend", "attack", "report"]}
    replies["weigh"] = [{"json": {"summary": "Likely", "gaps": left}} for left in gaps]
    return rehearse(main, input = {"task": "Why is the sky blue?"}, replies = replies, **more)

def test_only_the_scope_is_paid_for_before_approval():
    run = study(status = "interrupted")
    assert.eq(run.path, ["scope", "approve"])
    assert.contains(run.prompts("approve")[0], "scope 1")

def test_a_refused_scope_ends_the_study():
    assert.eq(study(answers = {"approve": False}).path, ["scope", "approve"])

def test_an_approved_study_has_one_round_or_two():
    for gaps, rounds in [([], 1), (["At dusk?"], 2)]:
        run = study(gaps = [gaps], answers = {"approve": True})
        assert.eq(len(run.prompts("weigh")), rounds)
        assert.eq(run.get("result.preview"), "report 1")
