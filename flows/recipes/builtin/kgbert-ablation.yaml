# KG-BERT's claim: a classifier of the two entities names their relation better than the triple scorer does.
#
#   kgloom run kgbert-ablation --set graph.path=data/umls

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: umls               # downloaded unless there is a path
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [relation_prediction]
  controls: [kgbert]

models:                         # these settings suit a CPU; the defaults are the paper's
  kgbert-relation: &shared
    text: name
    max_length: 24
    epochs: 15
    batch_size: 64
    micro_batch_size: 64
    learning_rate: 1.0e-3
    dropout: 0.0
  kgbert:
    <<: *shared
    negatives: 0                # as in the paper's trial, only relations are corrupted
    relation_negatives: 3
    redraw_negatives: true
