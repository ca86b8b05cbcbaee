# WN11: triple classification by KG-BERT, against the data set's own false triples.
#
#   kgloom run wn11 --set graph.path=data/wn11

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: wn11               # downloaded unless there is a path
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [triple_classification]

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  kgbert:
    text: name
    max_length: 20
    epochs: 2
    negatives: 1
    redraw_negatives: true
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    dropout: 0.0
