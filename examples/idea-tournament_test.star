load("./idea-tournament.star", "main")

REPLIES = {"simple": "A file", "robust": "A log", "bold": "No storage", "judge": "The log wins"}

def test_the_judge_runs_once_on_all_ideas():
    run = rehearse(main, input = {"task": "Store it"}, replies = REPLIES)
    assert.eq(run.path, ["simple", "robust", "bold", "judge"])
    for idea in ["A file", "A log", "No storage"]:
        assert.contains(run.prompts("judge")[0], idea)
    assert.eq(run.get("result"), "The log wins")

def test_the_budget_stops_the_judge():
    run = rehearse(main, replies = REPLIES | {"bold": {"text": "No storage", "costUsd": 10.5}}, status = "failed")
    assert.eq(run.error_code, "MAX_COST")
    assert.eq(run.prompts("judge"), [])
