# Your own graph: the fusion model, ready for predict, score and suggest.
#
#   kgloom run graph --set graph.path=facts.csv

seed: 0
graph:
  path:                         # a file of triples, or a folder that also has entities.csv with their texts
split:                          # unless the folder has its own train, valid and test files
  valid: 0.1                    # share of triples; trains fusion's ranker and calibrates its probabilities
  test: 0.1

models:
  frequency:                    # the trivial baseline
  fusion:                       # its defaults adapt to the graph
