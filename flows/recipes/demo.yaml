# Every stage on a small bundled, model-written wiki, in a few minutes on a CPU.
#
#   kgloom run demo

seed: 0
corpus:
  path: kgloom:sample           # the bundled wiki; its infoboxes give the graph
split:
  test: 0.2                     # of triples
  test_documents: 0.2
encoder: google/bert_uncased_L-2_H-128_A-2

models:                         # these settings suit a tiny encoder; the defaults are the papers'
  colake:
    replicas: 12                # draws of neighbours for each sentence
    min_tokens: 1               # one sentence to a graph
    max_neighbours: 3
    neighbour_probability: 1.0
    masking: code               # at least one relation of each graph is a target
    entity_negatives: 50
    max_length: 64
    batch_size: 64
    micro_batch_size: 64
    learning_rate: 1.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  wklm:
    replicas: 40
    substitutes: matched        # real mentions; `aliases` is the paper's way
    max_length: 96
    batch_size: 32
    learning_rate: 1.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
