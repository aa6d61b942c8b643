# An agent implements, a command tests, and the exit code decides. The run fails
# unless the tests pass. Give another command as input.test.

implement = agent("implement", "Implement this, with tests: {{input.task}}", context = thread("coder"), output = "change")
test = command("test", ["{{input.test}}"], allow_failure = True, idempotent = True, output = "test", response = response(max_bytes = 8192))
count = assign("count", put("rounds", 1))
repair = agent("repair", "The tests fail. Mend the cause, and weaken no test.\n{{test.stdout}}\n{{test.stderr}}",
               context = thread("coder"), output = "change")

def give_up(rounds):
    fail("the tests still fail after %d runs" % rounds)

main = graph(
    "test-repair",
    entry = implement,
    initial_state = {"input": {"test": ["go", "test", "./..."]}},
    edges = [edge(implement, test, count), edge(repair, test)],
    routes = [route(count, when(truthy("test.ok"), END), when(lt("rounds", 4), repair),
                    default = call("give_up", give_up, args = {"rounds": "rounds"}))],
    reducers = {"rounds": "sum"},
    limits = limits(max_steps = 13, max_cost_usd = 8, max_tokens = 10000000),
    result = result(paths = ["change", "rounds"]),
)
