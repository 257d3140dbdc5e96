# BOCL that trains the backbone, small enough for a CPU.
strategy: bocl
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
session_buffer: 500
pillar_batch: 16
# The paper meets every class in every session. A robot meets them one at a time.
pillars: 64
class_pillars: 10
session_steps: 30
# These are for a frozen backbone.
allow_int8: false
altered_views: 0
novelty_rule: distance
shrinkage: 1.0
