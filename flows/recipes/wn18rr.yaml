# WN18RR: TransE, KEPLER, BAGAT and its halves, and KG-BERT as a reranker.
#
#   kgloom run wn18rr --set graph.path=data/wn18rr

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  rerank: {kgbert: transe}      # full ranking would take KG-BERT half a day

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  transe:
    epochs: 60
    margin: 4
    negatives: 32
    negative_source: shared
    batch_size: 2048
    learning_rate: 1.0e-2
    schedule: linear
  kepler:
    max_length: 24
    epochs: 10
    negatives: 128
    negative_source: in_batch
    adversarial: 1.0
    norm: l2
    margin: 9
    mlm_texts: 0.03
    batch_size: 512
    micro_batch_size: 512
    learning_rate: 2.0e-3
    warmup: 0.05
    dropout: 0.0
  bagat: &bagat
    encoder: sentence-transformers/all-MiniLM-L6-v2   # frozen, so a larger one costs little
    pooling: mean
    max_length: 32
    dimension: 100
    two_hop: 2
    epochs: 10
    margin: 16
    negatives: 32
    negative_source: shared
    batch_size: 4096
    learning_rate: 3.0e-3
    schedule: linear
    dropout: 0.0
  bagat-graph: {<<: *bagat, model: bagat, halves: graph, margin: 4}
  bagat-text: {<<: *bagat, model: bagat, halves: text, margin: 4}
  kgbert:
    max_length: 40
    epochs: 2
    negatives: 1
    redraw_negatives: true
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    dropout: 0.0
