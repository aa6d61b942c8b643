# Three agents propose at once, and a judge waits for all three.

ideas = parallel([
    agent(id, "Task: %s\nPropose the most %s idea that could work. Give its name, how it works and its main weakness." % (INPUT.task, id), read_only = True)
    for id in ["simple", "robust", "bold"]
])

main = graph("idea-tournament", policy = policy(allow_non_interactive = True), flow = [
    ideas,
    agent("judge", "Task: %s\n%s\nRank these ideas. Say why the winner wins, and what it should borrow." % (INPUT.task, ideas.out), read_only = True),
])
