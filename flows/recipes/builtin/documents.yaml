# Your own documents and graph: the extractor, ready for extract and link.
#
#   kgloom run documents --set corpus.path=reports --set graph.path=facts.csv

seed: 0
corpus:
  path:                         # a folder of PDF, HTML, Markdown, Word and text files; a table; or JSON Lines
graph:
  path:                         # a file of triples, or a folder that also has entities.csv with their names
split:                          # unless the folder has its own train, valid and test files
  valid: 0.15                   # share of triples; fits the confidence and its threshold
  test: 0.1

models:
  extractor:                    # its defaults adapt to the corpus
