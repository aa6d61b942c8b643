# Each round has agents that use tools, a shared channel, a thread, a retry, a
# command, a Starlark call and an artifact. It goes on until it is interrupted.

def sizes(texts):
    return [len(text) for text in texts]

work = agent("work", "Use the shell for {{item}}", for_each = for_each("items"), output = "done")
talk = agent("talk", "Discuss {{done}}", read_only = True, context = shared(max_stored_messages = 8), response = response(storage = "artifact"))
flaky = agent("flaky", "Fail", read_only = True, retry = retry(max_attempts = 2), idempotent = True, on_error = on_error(strategy = "continue"))
list_files = command("list", ["ls"], read_only = True)
measure = call("measure", sizes, args = {"texts": "done"})

first, second = [agent(id, id, read_only = True, context = thread("pair")) for id in ["first", "second"]]
pair = subgraph("pair", graph("pair", entry = first, edges = [edge(first, second)], result = result(paths = ["outputs"])))

FOREVER = 1000000000

main = graph(
    "soak",
    entry = work,
    initial_state = {"items": ["a", "b", "c", "d"]},
    edges = [edge(work, [talk, flaky, list_files, measure, pair], work)],
    limits = limits(max_steps = FOREVER, max_node_runs = FOREVER, max_tokens = FOREVER, max_cost_usd = FOREVER, timeout_ms = FOREVER),
    policy = policy(allow_non_interactive = True, allow_non_interactive_mutations = True),
)
