load("./science-research-auto.star", "main")

def study(*gaps):
    replies = {id: [id + " 1", id + " 2"] for id in ["scope", "evidence", "mechanism", "rivals", "defend", "attack", "report"]}
    replies["weigh"] = [{"json": {"summary": "Likely", "gaps": left}} for left in gaps]
    return rehearse(main, input = {"task": "Why is the sky blue?"}, replies = replies)

def test_one_round_does_if_no_gap_is_left():
    run = study([])
    assert.eq(run.path, ["scope", "begin_round", "evidence", "mechanism", "rivals", "defend", "attack", "weigh", "tidy", "report"])
    assert.contains(run.prompts("attack")[0], "defend 1")

def test_a_second_round_sees_the_summary_and_not_the_first_findings():
    run = study(["At dusk?"], [])
    assert.contains(run.prompts("evidence")[1], "At dusk?")
    assert.contains(run.prompts("defend")[1], "evidence 2")
    assert.lacks(run.prompts("defend")[1], "evidence 1")
    assert.lacks(run.prompts("defend")[1], "attack 1")

def test_the_report_is_a_file_and_the_working_state_is_gone():
    run = study([])
    assert.eq(run.get("report.kind"), "artifact")
    assert.eq(run.get("report.mediaType"), "text/markdown")
    assert.lacks(run.state, "working")
