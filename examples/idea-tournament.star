# Three agents propose at once, a reducer gathers their ideas, and a judge waits for all three.

ANGLES = {"simple": "the simplest thing that could work", "robust": "what holds up best under failure", "bold": "what nobody would try first"}

entrants = [
    agent(id, "Task: {{input.task}}\nPropose one idea: %s. Give it a name, how it works and its main weakness." % angle,
          read_only = True, output = "ideas")
    for id, angle in ANGLES.items()
]
judge = agent("judge", "Task: {{input.task}}\nIdeas: {{ideas}}\nRank them, say why the winner wins, and what it should borrow from the others.",
              purpose = "reviewer", read_only = True, output = "verdict")

main = graph(
    "idea-tournament",
    entry = entrants,
    edges = [edge(entrants, judge)],
    reducers = {"ideas": "append"},
    limits = limits(max_steps = 2, max_cost_usd = 2),
    policy = policy(allow_non_interactive = True),
    result = result(paths = ["verdict"]),
)
