# BAGAT's claim: graph attention with descriptions beats either alone, and KBGAT, at equal epochs.
#
#   kgloom run bagat-ablation --set graph.path=data/wn18rr

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: wn18rr             # downloaded unless there is a path
evaluate:
  tasks: [link_prediction, triple_classification]
  controls: [transe, kbgat, bagat-text, bagat-graph]

models:                         # these settings suit a CPU; the defaults are the papers'
  transe:
    epochs: 60
    margin: 4
    negatives: 32
    negative_source: shared
    batch_size: 2048
    learning_rate: 1.0e-2
    schedule: linear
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
  kbgat:
    dimension: 100
    two_hop: 2
    epochs: 5
    margin: 5.5
    negatives: 16
    negative_source: shared
    batch_size: 4096
    learning_rate: 2.0e-3
    schedule: linear
    dropout: 0.0
    filters: 16
    decoder_epochs: 3
    decoder_negatives: 2
    decoder_batch_size: 2048
