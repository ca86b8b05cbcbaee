# WN18RR: TransE, KEPLER, BAGAT and its ablations, and KG-BERT as a reranker.
#
#   kgloom run wn18rr --set graph.path=data/wn18rr

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: wn18rr             # downloaded unless there is a path
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [link_prediction]
  controls: [transe]
  rerank: {kgbert: transe}      # full ranking would take KG-BERT half a day

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  transe:
    epochs: 60
    margin: 4
    negatives: 32
    negative_source: shared
    batch_size: 2048
    learning_rate: 1.0e-2
    schedule: linear
  kepler:
    max_length: 20
    epochs: 10
    negatives: 512
    negative_source: in_batch
    adversarial: 1.0
    norm: l2
    margin: 9
    mlm_texts: 0.03
    batch_size: 256
    micro_batch_size: 256
    learning_rate: 2.0e-3
    warmup: 0.05
    dropout: 0.0
  bagat: &bagat
    encoder: sentence-transformers/all-MiniLM-L6-v2   # frozen, so a larger one costs little
    pooling: mean
    max_length: 32
    dimension: 100
    two_hop: 2
    hide_targets: true
    text_weight: 0.15
    epochs: 5
    margin: 8
    negatives: 16
    negative_source: shared
    batch_size: 4096
    learning_rate: 5.0e-4       # more would blur the TransE vectors that it starts from
    text_learning_rate: 2.0e-2
    schedule: linear
    dropout: 0.0
  bagat-graph: {<<: *bagat, model: bagat, halves: graph, margin: 5.5}
  bagat-text: {<<: *bagat, model: bagat, halves: text, margin: 3}
  kgbert:
    max_length: 32
    epochs: 1
    negatives: 1
    negatives_from: transe      # it also learns from the mistakes that it will have to mend
    redraw_negatives: true
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    dropout: 0.0
