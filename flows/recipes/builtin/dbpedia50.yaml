# DBPedia50k: ConMask under its paper's protocol. Most test triples have an unseen entity.
#
#   kgloom run dbpedia50 --set graph.path=data/dbpedia50

seed: 0
graph:
  path:                         # train.txt, valid.txt and test.txt; descriptions go in entities.tsv
  benchmark: dbpedia50          # downloaded unless there is a path
  columns: [head, tail, relation]
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  # link_prediction, the common protocol, encodes all 30,000 entities for each of 300 relations.
  tasks: [link_prediction_target_filtered]

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  conmask:
    max_length: 32
    epochs: 8
    negatives: 64
    negative_source: shared
    scale: 10
    batch_size: 256
    micro_batch_size: 256
    learning_rate: 3.0e-3
    word_learning_rate: 1.0e-2
    schedule: linear
    warmup: 0.05
    dropout: 0.0
