# UMLS (135 entities): KG-BERT under full ranking, beside the baselines.
#
#   kgloom run umls --set graph.path=data/umls

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: umls               # downloaded unless there is a path
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  transe: {negatives: 32, negative_source: shared, batch_size: 256}
  complex: {dimension: 128, batch_size: 250, relation_weight: 1.0}
  kgbert:
    text: name
    max_length: 24
    epochs: 30
    redraw_negatives: true
    batch_size: 64
    micro_batch_size: 64
    learning_rate: 5.0e-4
    dropout: 0.1
