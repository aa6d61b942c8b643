load("./coding-review.star", "main")

APPROVE = {"json": []}
REJECT = {"json": ["a.go has no test"]}

def reviewed(reviews, **more):
    return rehearse(main, input = {"task": "Add a flag"}, replies = {"code": "Added it", "review": reviews}, **more)

def test_the_reviewers_issues_reach_the_coder():
    run = reviewed([REJECT, APPROVE], answers = {"accept": True})
    assert.contains(run.prompts("code")[1], "a.go has no test")
    assert.eq(run.result, "Added it")

def test_a_person_is_asked_after_three_rejections():
    run = reviewed([REJECT], status = "interrupted")
    assert.eq(run.gates, ["accept"])
    assert.eq(len(run.prompts("code")), 3)
    assert.contains(run.prompts("accept")[0], "a.go has no test")

def test_a_person_can_ask_for_more():
    run = reviewed([APPROVE], answers = {"accept": [False, True], "explain": "Call it --dry-run"})
    assert.contains(run.prompts("code")[1], "Call it --dry-run")

def test_a_change_that_is_never_accepted_is_no_success():
    run = reviewed([APPROVE], answers = {"accept": False, "explain": "No"}, status = "failed")
    assert.eq(run.error_code, "LOOP_RAN_OUT")
