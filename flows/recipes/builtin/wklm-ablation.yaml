# WKLM's claim: without its MLM loss, the encoder gets worse at question answering.
#
#   KGLOOM_DATA=data kgloom run wklm-ablation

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

models:                               # the paper's losses, on all weights, so that they alone differ
  wklm: &wklm
    windows: facts
    replicas: 5
    substitutes: mentions
    classify: replaceable
    max_length: 48
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 3.0e-4
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  wklm-no-mlm: {<<: *wklm, model: wklm, mask_rate: 0}

evaluate:
  tasks: [probes]
  controls: [wklm-no-mlm]
  fine_tuning: {learning_rate: 5.0e-4, dropout: 0.0, freeze_words: true}

probes:
  fact_completion: {path: $KGLOOM_DATA/lama/TREx, max_queries: 50}
  squad: {task: question_answering, path: $KGLOOM_DATA/squad, epochs: 1, max_length: 160, stride: 96}
