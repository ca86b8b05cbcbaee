# CoLAKE and WKLM from a corpus with given mentions and a graph, beside graph models, with a small encoder for a CPU.
#
#   kgloom run aligned --set corpus.path=sentences.jsonl --set graph.path=my-graph

seed: 0
corpus:
  path:                         # JSON Lines: {"text": "...", "mentions": [[start, stop, entity id]]}
graph:
  path:                         # a folder with triples.tsv, and perhaps entities, aliases and types
link:
  find_unlinked: true           # false keeps the given mentions only
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a tiny encoder; the defaults are the papers'
  colake:
    windows: facts
    replicas: 6
    neighbour_probability: 0.8
    max_neighbours: 3
    masking: code               # as in CoLAKE's code: at least one relation of each graph is masked
    mask_rate: 0.05
    entity_negatives: 50
    max_length: 64
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    entity_learning_rate: 5.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  wklm:
    replicas: 6
    substitutes: matched        # replace with real mentions; the paper uses `aliases`
    max_length: 128
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  transe: {epochs: 30, margin: 4, negatives: 32, negative_source: shared, learning_rate: 1.0e-2, schedule: linear}
  complex: {dimension: 64, epochs: 15, negatives: 1000, relation_weight: 1.0}
  dkrl: {max_length: 16, epochs: 10, negatives: 32, negative_source: in_batch, dimension: 50, learning_rate: 5.0e-3}

evaluate:
  tasks: [wk_completion, wk_completion_inductive, wk_entity_completion, replacement_detection, replacement_detection_matched]
  controls: [dkrl]
