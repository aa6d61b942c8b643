# A study in up to two rounds of parallel inquiry and debate, once a person has approved its scope.

load("./_science.star", "science")

approve = human("approve", "%s\n\nStudy the question within this scope?" % OUT.scope, kind = "confirm")

main = science("science-research", approve, branch(when(not_(approve.out), END)))
