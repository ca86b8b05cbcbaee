# CoDEx-S: ComplEx, and relation prediction by KG-BERT.
#
#   kgloom run codex-s --set graph.path=data/codex

seed: 0
graph:
  path:                         # CoDEx's data folder
  benchmark: codex              # downloaded unless there is a path
  subset: codex-s
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  complex: {relation_weight: 0.25}
  kgbert-relation:
    text: name
    max_length: 24
    epochs: 8
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    dropout: 0.0
