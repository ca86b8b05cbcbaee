# Any graph with descriptions, split so that each test triple has one unseen entity: ConMask.
#
#   kgloom run open-world --set graph.path=data/codex --set graph.subset=codex-s

seed: 0
graph:
  path:                         # a graph whose entities have names and descriptions
split:
  kind: open_world
  valid: 0.05                   # share of entities
  test: 0.1
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  conmask:
    max_length: 32
    epochs: 14
    negatives: 64
    negative_source: shared
    scale: 10
    batch_size: 256
    micro_batch_size: 256
    learning_rate: 3.0e-3
    word_learning_rate: 2.0e-2
    schedule: linear
    warmup: 0.05
    dropout: 0.0
