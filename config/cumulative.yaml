# Training on everything so far, at each session's end.
strategy: cumulative
frozen_features: true
# analytic's engine, and its line between known and unknown.
allow_int8: true
altered_views: 8
shrinkage: 0.3
epochs: 4
batch_size: 16
adapter_size: 64
head_lr: 0.015
session_buffer: 20000
