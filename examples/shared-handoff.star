# Three roles hand work on through one recorded conversation. The reviewer stays
# outside it, and sees only the task and the plan.

def role(id, prompt):
    return agent(id, prompt, read_only = True, output = id, context = shared(messages_path = "handoff", max_stored_messages = 12))

analysis = role("analysis", "Set out the goal, the constraints and the unknowns of this task: {{input.task}}")
design = role("design", "Propose a design that meets the analysis so far. Name one alternative, and why it loses.")
plan = role("plan", "Turn the design into numbered steps, each with a way to check it. The plan must stand on its own.")
review = agent("review", "Task: {{input.task}}\nPlan: {{plan}}\nSay whether a newcomer could follow the plan to the goal, and what is missing.",
               purpose = "reviewer", read_only = True, output = "review")

main = graph(
    "shared-handoff",
    entry = analysis,
    edges = [edge(analysis, design, plan, review)],
    limits = limits(max_steps = 4, max_cost_usd = 2),
    policy = policy(allow_non_interactive = True),
    result = result(paths = ["plan", "review"]),
)
