# Any graph with descriptions, split so that each test triple has one unseen entity: ConMask and DKRL.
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
  dkrl:
    max_length: 128
    reader: cbow
    epochs: 12
    negatives: 64
    negative_source: in_batch
    corrupt_relations: false
    margin: 2
    batch_size: 1024
    micro_batch_size: 1024
    learning_rate: 1.0e-2
    word_learning_rate: 3.0e-3
    schedule: linear
  conmask:
    max_length: 128
    word_dimension: 64
    word_deviation: 0.4
    epochs: 3
    negatives: 2
    negative_source: in_batch
    reflexive: learned
    scale: 10
    batch_size: 128
    schedule: linear
    warmup: 0.05
    dropout: 0.2
