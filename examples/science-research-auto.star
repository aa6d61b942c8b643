# The study of science-research.star, with nobody to ask.

load("./_science.star", "science")

main = science("science-research-auto")
