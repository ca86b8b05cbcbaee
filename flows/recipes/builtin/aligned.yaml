# CoLAKE and WKLM from a corpus with given mentions and a graph, with a small encoder for a CPU.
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
    epochs: 2
    neighbour_probability: 1.0
    masking: code               # as in CoLAKE's code: at least one relation of each graph is masked
    entity_negatives: 50
    max_length: 128
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 1.0e-3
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
