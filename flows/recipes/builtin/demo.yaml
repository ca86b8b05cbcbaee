# Every stage on a small bundled, model-written wiki, in a few minutes on a CPU.
#
#   kgloom run demo

seed: 0
corpus:
  path: kgloom:sample           # the bundled wiki; its infoboxes give the graph
split:
  test: 0.2                     # share of triples
  test_documents: 0.2
encoder: google/bert_uncased_L-2_H-128_A-2
evaluate:
  rerank: {kgbert: transe}
  shortlist: 20
  max_documents: 60

models:                         # these settings suit a tiny encoder; the defaults are the papers'
  fusion:                       # the default for a graph of your own
  colake:
    replicas: 6                 # neighbour samples for each sentence
    min_tokens: 1               # one sentence in each word-knowledge graph
    max_neighbours: 3
    neighbour_probability: 1.0
    masking: code               # as in CoLAKE's code: at least one relation of each graph is masked
    entity_negatives: 50
    max_length: 64
    batch_size: 64
    micro_batch_size: 64
    learning_rate: 1.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  wklm:
    replicas: 20
    substitutes: matched        # replace with real mentions; the paper uses `aliases`
    max_length: 96
    batch_size: 32
    learning_rate: 1.0e-3
    schedule: linear
    warmup: 0.05
    dropout: 0.0
  transe:                       # BAGAT starts from it, and KG-BERT reranks its shortlist
    epochs: 60
    margin: 4
    negatives: 32
    negative_source: shared
    batch_size: 256
    learning_rate: 1.0e-2
    schedule: linear
  kgbert:
    max_length: 32
    epochs: 3
    negatives: 2
    redraw_negatives: true
    learning_rate: 1.0e-3
    dropout: 0.0
  kepler:
    max_length: 24
    epochs: 8
    negatives: 64
    negative_source: in_batch
    adversarial: 1.0
    norm: l2
    mlm_texts: 0.03
    batch_size: 128
    micro_batch_size: 128
    learning_rate: 2.0e-3
    dropout: 0.0
  conmask:
    max_length: 24
    epochs: 5
    negatives: 32
    negative_source: shared
    scale: 10
    batch_size: 64
    learning_rate: 3.0e-3
    word_learning_rate: 1.0e-2
    schedule: linear
    dropout: 0.0
  bagat:
    pooling: mean
    max_length: 32
    dimension: 100
    epochs: 30
    margin: 16
    negatives: 32
    negative_source: shared
    batch_size: 256
    learning_rate: 3.0e-3
    schedule: linear
    dropout: 0.0
