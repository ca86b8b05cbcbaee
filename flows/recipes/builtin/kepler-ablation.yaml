# KEPLER's claims, on unseen entities: `cond` beats `wiki`, which beats `rel`; and the MLM loss helps.
#
#   kgloom run kepler-ablation --set graph.path=data/grail

seed: 0
graph:
  path:                         # GraIL's data folder, with KG-BERT's texts in text/
  benchmark: grail              # downloaded unless there is a path
  subset: WN18RR_v2
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [link_prediction]
  controls: [kepler]

models:                         # these settings suit a CPU; the defaults are the paper's
  kepler: &kepler
    max_length: 20
    epochs: 3
    negatives: 512
    negative_source: in_batch
    adversarial: 1.0
    norm: l2
    mlm_texts: 0.25
    batch_size: 256
    micro_batch_size: 256
    learning_rate: 2.0e-3
    warmup: 0.05
    dropout: 0.0
  kepler-cond: {<<: *kepler, model: kepler, variant: cond}
  kepler-rel: {<<: *kepler, model: kepler, variant: rel}
  kepler-no-mlm: {<<: *kepler, model: kepler, mlm_texts: 0}
