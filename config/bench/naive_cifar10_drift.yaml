# The network and schedule of bocl_cifar10_drift.yaml without pillars, at its own best rate.
strategy: naive
frozen_features: false
image_size: 64
stages: [3]
grids: [1]
pooling: mean
frozen_stages: 2
flip: true
epochs: 3
batch_size: 32
session_buffer: 1000
momentum: 0.9
clip_norm: 2.0
backbone_lr: 0.01
head_lr: 0.01
