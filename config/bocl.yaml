# BOCL for a robot, on analytic's frozen features.
strategy: bocl
frozen_features: true
# Both of its losses act on features, so they need a trained layer.
adapter_size: 64
adapter_lr: 0.03
head_lr: 0.02
epochs: 4
batch_size: 16
session_buffer: 500
pillar_batch: 64
# The paper meets every class in every session. A robot meets them one at a time.
pillars: 64
class_pillars: 20
session_steps: 60
