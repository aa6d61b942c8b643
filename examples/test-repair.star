# An agent implements, a command tests, and the exit code decides. The run fails
# unless the tests pass. Give another command as input.test.

implement = agent("implement", "Implement this, with tests: {{input.task}}", context = thread("coder"), output = "change")
test = command("test", ["{{input.test}}"], title = "Run the tests", allow_failure = True, idempotent = True,
               output = "test", response = response(max_bytes = 8192))
count = assign("count", put("rounds", 1), hidden = True)
repair = agent("repair", "The tests fail. Mend the cause, and weaken no test.\n{{test.stdout}}\n{{test.stderr}}",
               context = thread("coder"), output = "change")

# Mend the code by hand and resume the run, and the tests run again.
give_up = stop("give_up", "the tests still fail after {{rounds}} runs", code = "TESTS_FAIL")

main = graph(
    "test-repair",
    entry = implement,
    initial_state = {"input": {"test": ["go", "test", "./..."]}},
    edges = [edge(implement, test, count), edge(repair, test)],
    routes = [route(count, when(truthy("test.ok"), END), when(lt("rounds", 4), repair), default = give_up)],
    reducers = {"rounds": "sum"},
    limits = limits(max_steps = 13, max_cost_usd = 8, max_tokens = 10000000),
    result = result(paths = ["change", "rounds"]),
)
