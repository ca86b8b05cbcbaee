# FB15k-237: KEPLER and BAGAT, beside TransE and ComplEx.
#
#   kgloom run fb15k-237 --set graph.path=data/fb15k-237

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: fb15k-237          # downloaded unless there is a path
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [link_prediction, triple_classification]
  controls: [transe]

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  transe:
    dimension: 100
    norm: l2
    epochs: 10
    margin: 0.3
    negatives: 128
    negative_source: shared
    batch_size: 2048
    learning_rate: 5.0e-3
    schedule: linear
  complex:
    dimension: 128
    epochs: 5
    penalty: 0.05
    relation_weight: 1.0
    negatives: 2000
    batch_size: 1000
    micro_batch_size: 1000
  kepler:
    max_length: 24
    epochs: 2
    negatives: 128
    negative_source: in_batch
    adversarial: 1.0
    norm: l2
    mlm_texts: 0.03
    batch_size: 1024
    micro_batch_size: 1024
    learning_rate: 2.0e-3
    warmup: 0.05
    dropout: 0.0
  bagat:
    encoder: sentence-transformers/all-MiniLM-L6-v2   # frozen, so a larger one costs little
    pooling: mean
    max_length: 32
    dimension: 100
    rho: 0.6
    two_hop: 2
    hide_targets: true
    text_weight: 0.15
    epochs: 3
    norm: l2
    margin: 0.4
    negatives: 128
    negative_source: shared
    batch_size: 8192
    learning_rate: 1.0e-3
    text_learning_rate: 2.0e-2
    schedule: linear
    dropout: 0.0
