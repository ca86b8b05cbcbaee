# ConMask's central claim: its mask MCRW against MWRW, on CoDEx-S's Wikipedia extracts.
#
#   kgloom run conmask-ablation --set graph.path=data/codex
#   kgloom run conmask-ablation --set graph.path=data/codex --set split.kind=given    # the closed world

seed: 0
graph:
  path:                         # CoDEx's data folder
  benchmark: codex              # downloaded unless there is a path
  subset: codex-s
split:
  kind: open_world
  valid: 0.05                   # share of entities
  test: 0.1
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  tasks: [link_prediction, link_prediction_target_filtered]
  controls: [frequency, dkrl, conmask-mwrw]

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  dkrl:
    max_length: 128
    reader: cbow
    epochs: 12
    negatives: 64
    negative_source: in_batch
    corrupt_relations: false
    margin: 2
    batch_size: 1024
    micro_batch_size: 1024
    learning_rate: 1.0e-2
    word_learning_rate: 3.0e-3
    schedule: linear
  conmask: &conmask
    masking: mcrw
    max_length: 128
    word_dimension: 64
    word_deviation: 0.4
    epochs: 3
    negatives: 2
    negative_source: in_batch
    reflexive: learned
    scale: 10
    batch_size: 128
    schedule: linear
    warmup: 0.05
    dropout: 0.2
  conmask-mwrw: {<<: *conmask, model: conmask, masking: mwrw}
