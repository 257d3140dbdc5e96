# Retraining on everything so far, at each session's end.
strategy: cumulative
frozen_features: false
image_size: 64
stages: [3]
grids: [1]
pooling: centre
stage_weights: []
frozen_stages: 2
epochs: 4
batch_size: 16
momentum: 0.9
clip_norm: 2.0
backbone_lr: 0.005
head_lr: 0.02
session_buffer: 20000
# These are for a frozen backbone.
allow_int8: false
altered_views: 0
novelty_rule: distance
shrinkage: 1.0
