load("./shared-handoff.star", "main")

REPLIES = {"analysis": "It must be quick", "design": "Use a queue", "plan": "1. Build it", "review": "1. Install Go. 2. Build it"}

def test_later_roles_see_the_conversation():
    run = rehearse(main, input = {"task": "Send mail"}, replies = REPLIES)
    assert.contains(run.prompts("plan")[0], "It must be quick")
    assert.contains(run.prompts("plan")[0], "Use a queue")
    assert.eq([message["nodeId"] for message in run.get("messages")], ["analysis", "design", "plan"])

def test_the_reviewer_does_not():
    run = rehearse(main, input = {"task": "Send mail"}, replies = REPLIES)
    assert.lacks(run.prompts("review")[0], "Use a queue")
    assert.contains(run.prompts("review")[0], "1. Build it")
    assert.eq(run.get("result"), REPLIES["review"])
