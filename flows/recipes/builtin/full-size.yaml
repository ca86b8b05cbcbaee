# The papers' own encoders and settings, for WN18RR or a graph like it. It takes hours on a GPU.
#
#   kgloom run full-size --set graph.path=data/wn18rr --models kgbert
#   kgloom run full-size --set resources.devices=4      # every training on four GPUs
#
# A setting that is not named here is the paper's by default. Micro-batches halve if memory runs out.

seed: 0
graph:
  path:                         # KG-BERT's folder of the data set
  benchmark: wn18rr             # downloaded unless there is a path
evaluate:
  rerank: {kgbert: transe}      # null ranks all entities, as the paper does; that takes days, so raise max_hours
  shortlist: 1000

models:
  frequency:
  fusion: {device: cuda}
  transe: {device: cuda}
  kgbert:
    encoder: google-bert/bert-base-cased
    device: cuda
  kepler:
    margin: 1                   # the paper's for WordNet; 9 for Wikidata5M
    micro_batch_size: 128       # WordNet's texts are short
    device: cuda
  conmask:
    word_vectors:               # the paper's: a file of 200-dimensional GloVe vectors
    device: cuda
  bagat:
    epochs: 3600                # for FB15k-237: 3000, batch_size 20000, margin 1.5, rho 0.6, two_hop 2
    device: cuda
