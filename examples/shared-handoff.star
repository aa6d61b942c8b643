# Three roles hand work on through one recorded conversation. The reviewer stays
# outside it, and sees only the task and the plan.

def role(id, prompt):
    return agent(id, prompt, read_only = True, context = shared())

main = graph("shared-handoff", policy = policy(allow_non_interactive = True), flow = [
    role("analysis", "Set out the goal, the constraints and the unknowns of this task: %s" % INPUT.task),
    role("design", "Propose a design that meets the analysis so far. Name one alternative, and why it loses."),
    role("plan", "Turn the design into numbered steps, each with a way to check it. The plan must stand on its own."),
    agent("review", """Task: %s
Plan: %s
Reply with the whole plan, and add what a newcomer would lack to follow it to the goal.""" % (INPUT.task, OUT.plan), read_only = True),
])
