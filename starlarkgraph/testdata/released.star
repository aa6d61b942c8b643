# Every pattern of @std, in each of its forms, and names that later became constructors.
load("@std//patterns.star", "VERDICT", "approval_gate", "debate", "panel", "review_loop")

def worker(id, **more):
    return agent(id, "Work on {{input.task}}", read_only = True, **more)

def stop(why):
    fail("stopped: " + why)

main = graph("released", entry = [
    review_loop("loop", worker("write"), worker("review", response = VERDICT)),
    review_loop("tested", worker("mend"), command("test", ["true"]), rounds = 5, approved = truthy("outputs.test.ok")),
    panel("panel", [worker("a"), worker("b", on_error = on_error("continue"))], worker("judge")),
    debate("debate", [worker("pro"), worker("con")], worker("judge"), rounds = 3),
    approval_gate("required", "Go?"),
    approval_gate("optional", "Go with {{input.it}}?", required = False, input = {"it": "input.task"}),
    call("own", stop, args = {"why": "input.task"}),
])
