load("./science-research-auto.star", "main")

def study(*gaps):
    replies = {id: [id + " 1", id + " 2"] for id in ["scope", "evidence", "mechanisms", "alternatives", "defend", "attack", "report"]}
    replies["weigh"] = [{"json": {"summary": "Likely", "gaps": left}} for left in gaps]
    return rehearse(main, input = {"task": "Why is the sky blue?"}, replies = replies)

def test_one_round_does_if_no_gap_is_left():
    run = study([])
    assert.eq(run.path, ["scope", "evidence", "mechanisms", "alternatives", "defend", "attack", "weigh", "report"])
    assert.contains(run.prompts("attack")[0], "defend 1")

def test_a_second_round_sees_the_summary_and_not_the_first_findings():
    run = study(["At dusk?"], [])
    assert.contains(run.prompts("evidence")[1], "At dusk?")
    assert.contains(run.prompts("defend")[1], "evidence 2")
    assert.lacks(run.prompts("defend")[1], "evidence 1")
    assert.lacks(run.prompts("defend")[1], "attack 1")

def test_the_report_is_a_file_even_if_gaps_are_left():
    run = study(["At dusk?"])
    assert.eq(len(run.prompts("weigh")), 2)
    assert.eq(run.get("result.kind"), "artifact")
    assert.eq(run.get("result.mediaType"), "text/markdown")
