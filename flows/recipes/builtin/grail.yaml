# GraIL's inductive splits: KEPLER and DKRL on a test graph of unseen entities.
#
#   kgloom run grail --set graph.path=data/grail

seed: 0
graph:
  path:                         # GraIL's data folder, with KG-BERT's texts in text/
  benchmark: grail              # downloaded unless there is a path
  subset: WN18RR_v1
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  fusion:                       # default settings; its own encoder is named to override the recipe's
    encoder: sentence-transformers/all-MiniLM-L6-v2
  dkrl:
    max_length: 32
    epochs: 30
    negatives: 32
    negative_source: in_batch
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
