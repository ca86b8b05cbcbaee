# The published baselines that need only triples, on any graph of up to some 50,000 of them.
#
#   kgloom run baselines --set graph.path=data/umls

seed: 0
graph:
  path:

models:                         # these settings suit a CPU; the defaults are the papers'
  frequency:
  transe: &translation          # transr, transd, convkb and kbgat start from it
    epochs: 25
    margin: 2
    negatives: 64
    negative_source: shared
    batch_size: 512
    learning_rate: 2.0e-2
    schedule: linear
  transh: {<<: *translation, epochs: 30, margin: 0.6, batch_size: 1024}
  transr: {<<: *translation, epochs: 15, learning_rate: 2.0e-3}
  transd: {<<: *translation, norm: l1, learning_rate: 1.0e-2}
  distmult: &bilinear
    dimension: 200
    inverse_relations: true     # without them, head and tail queries get the same scores
    loss: softmax
    penalty: 2.0e-5
    epochs: 20
    negatives: 256
    negative_source: shared
    batch_size: 512
    learning_rate: 1.0
    schedule: linear
  rgcn: {<<: *bilinear, dimension: 64, penalty: 0.3, epochs: 40, batch_size: 2048, learning_rate: 5.0e-2}
  conve:
    dimension: 64
    filters: 8
    loss: softmax
    input_dropout: 0.1
    feature_dropout: 0.0
    dropout: 0.2
    epochs: 60
    batch_size: 1024
    learning_rate: 2.0e-2
    schedule: linear
  convkb: {filters: 8, epochs: 16, negatives: 8, batch_size: 256, learning_rate: 5.0e-3, schedule: linear}
  kbgat:
    <<: *translation
    dimension: 50
    two_hop: 2
    dropout: 0.0
    epochs: 10
    batch_size: 4096
    learning_rate: 1.0e-2
    filters: 8
    decoder_epochs: 16
    decoder_negatives: 8
    decoder_batch_size: 256
    decoder_learning_rate: 5.0e-3
