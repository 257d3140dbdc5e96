# The paper's protocol and memory, on the robot presets' network. Rivals are cheap to tune on it.
strategy: bocl
frozen_features: true
allow_int8: true
altered_views: 0
adapter_size: 64
adapter_lr: 0.01
head_lr: 0.01
momentum: 0.9
epochs: 5
batch_size: 32
session_buffer: 1000
session_steps: 0
pillars: 0
class_pillars: 0
pillar_batch: 0
