a, b, c = [assign(id, put("result", 1)) for id in ["a", "b", "c"]]

main = graph(
    "three",
    entry = a,
    edges = [edge(a, b, c)],
    reducers = {"result": "sum"},
    limits = limits(max_steps = 3),
    policy = policy(allow_non_interactive = True),
)
