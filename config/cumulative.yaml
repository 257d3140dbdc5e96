# Training on everything so far, at each session's end.
strategy: cumulative
frozen_features: true
epochs: 4
batch_size: 16
adapter_size: 64
head_lr: 0.015
session_buffer: 20000
