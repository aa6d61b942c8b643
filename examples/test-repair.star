# An agent implements, a command tests, and the exit code decides. The run fails
# unless the tests pass within four rounds. Give another command as input.test.

test = command("test", INPUT.test, allow_failure = True, idempotent = True, response = response(max_bytes = 8192))
code = agent("code", """Implement this, with tests: %s
If a test run is shown here, mend what failed, and weaken no test: %s""" % (INPUT.task, test.out), context = thread(), output = "result")

main = graph(
    "test-repair",
    input = {"task": str, "test": field([str], default = ["go", "test", "./..."])},
    flow = loop(code, test, until = test.out.ok, at_most = 4),
    limits = limits(max_cost_usd = 8),
)
