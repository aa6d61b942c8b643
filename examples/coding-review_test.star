load("./coding-review.star", "main")

APPROVE = {"json": {"approved": True, "issues": []}}
REJECT = {"json": {"approved": False, "issues": ["a.go has no test"]}}

def reviewed(reviews, **more):
    return rehearse(main, input = {"task": "Add a flag"}, replies = {"code": "Added it", "review": reviews}, **more)

def test_the_reviewers_issues_reach_the_coder():
    run = reviewed([REJECT, APPROVE], answers = {"decide": "accept"})
    assert.contains(run.prompts("code")[1], "a.go has no test")
    assert.eq(run.result["decision"], "accept")

def test_a_person_is_asked_after_three_rejections():
    run = reviewed([REJECT], status = "interrupted")
    assert.eq(run.gates, ["decide"])
    assert.eq(len(run.prompts("code")), 3)
    assert.contains(run.prompts("decide")[0], "a.go has no test")

def test_a_person_can_ask_for_more():
    run = reviewed([APPROVE], answers = {"decide": ["revise", "abandon"], "explain": "Call it --dry-run"})
    assert.contains(run.prompts("code")[1], "Call it --dry-run")
    assert.eq(run.result["decision"], "abandon")
