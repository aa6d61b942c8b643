# A coder who remembers its work, a reviewer who does not, and a person who has the last word.
# The person is asked once the reviewer has no issue left, or after three rounds.

code = agent("code", """Implement this, run the tests that cover it, and say what you changed: %s
Mend anything that is listed here: %s %s""" % (INPUT.task, OUT.review, OUT.explain), context = thread())

review = agent("review", """The task was: %s
Its author reports: %s
Read the code itself. List each issue with its file, and none if the code does the task and is tested.""" % (INPUT.task, code.out),
               purpose = "reviewer", read_only = True, returns = [str])

accept = human("accept", "%s\n\nOpen issues: %s\nAccept this change?" % (code.out, review.out), kind = "confirm")

main = graph("coding-review", result = result(value = code.out), flow = loop(
    loop(code, review, until = not_(review.out), at_most = 3, otherwise = []),
    accept,
    branch(when(not_(accept.out), human("explain", "What should change?"))),
    until = accept.out,
    at_most = 5,
))
