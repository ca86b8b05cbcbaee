# CoLAKE's claim: the triples around a text's entities teach what the text alone does not.
#
#   KGLOOM_DATA=data kgloom run colake-ablation

seed: 0
corpus:
  path: $KGLOOM_DATA/trex-aligned/sentences.jsonl.gz
graph:
  path: $KGLOOM_DATA/trex-aligned
split:
  hold_out: $KGLOOM_DATA/lama/TREx    # this corpus states LAMA's own facts, so some are held out of it
  hold_out_share: 0.3
  implied_types: only                 # a birthplace is replaced by another birthplace, and a subject never
  valid: 0.02
  test: 0.02
  valid_documents: 0.01
  test_documents: 0.01
encoder: google/bert_uncased_L-2_H-128_A-2

models:                               # as in knowledge-gain
  colake: &colake
    windows: facts
    replicas: 10
    masking: code
    mask_rate: 0.05
    entity_negatives: 50
    max_neighbours: 3
    max_length: 48
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    entity_learning_rate: 5.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  colake-no-neighbours: {<<: *colake, model: colake, neighbour_probability: 0}

evaluate:
  tasks: [wk_completion, wk_entity_completion, probes]
  controls: [colake-no-neighbours]

probes:
  fact_completion: {path: $KGLOOM_DATA/lama/TREx, max_queries: 150}
