# A Wikidata5M-style data set from the dumps of your choice. Without paths, it downloads about 130 GB.
#
#   kgloom run wikidata5m --set fetch.contact=YOUR-EMAIL --plan
#   kgloom run wikidata5m --set corpus.date=2026-11 --set graph.date=2026-11 --until split
#   kgloom dataset my-wikidata5m
#
# Repeat the last two commands with --set split.kind=inductive to add the inductive split.
# Name the dates, or a newer dump may be downloaded.

seed: 0
corpus:
  path:                         # a Wikipedia dump that you have
  wiki: enwiki                  # or the one to download; it also chooses the graph's language
  date: latest                  # or a month, such as 2026-11
graph:
  path:                         # a Wikidata dump that you have
  format: wikidata
  date: latest
  descriptions: article         # the article's lead, as in Wikidata5M
  min_degree: 1
  items: in_corpus              # no categories, templates or disambiguation pages
split:
  kind: transductive            # or inductive
  max_triples: 5000             # about this many each for validation and test
  valid_documents: 0.001
  test_documents: 0.001
resources:
  memory_mb: 8192
evaluate:
  tasks: [link_prediction]

models:                         # at full size, these need a GPU
  frequency:
  kepler: {variant: cond}       # on a small card it recomputes activations, and ranks from the machine's memory
