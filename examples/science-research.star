# A study in up to two rounds of parallel inquiry and debate, once a person has approved its scope.

load("./_science.star", "science")

main = science("science-research", ask = True)
