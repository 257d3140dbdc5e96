# The paper's method on a network that two cores can train. No flips: a mirrored sign is another.
strategy: cwr
image_size: 64
stages: [3]
grids: [1]
pooling: centre
frozen_stages: 2
backbone_lr: 0.05
head_lr: 0.05
clip_norm: 2.0
flip: false
head_rows: 12
memory_size: 1000
replay_at_once: false
session_limit: 0
session_steps: 0
min_session_slots: 0
past_limit: 0
