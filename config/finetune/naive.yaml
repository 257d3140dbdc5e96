# Fine-tuning on each experience, with no protection.
strategy: naive
frozen_features: false
image_size: 64
stages: [3]
grids: [1]
pooling: centre
stage_weights: []
frozen_stages: 2
backbone_lr: 0.05
head_lr: 0.05
clip_norm: 2.0
# These are for a frozen backbone.
allow_int8: false
altered_views: 0
novelty_rule: distance
shrinkage: 1.0
