# CWR that trains the backbone, small enough for a CPU, and mended for a long life.
strategy: cwr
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
# Nobody need end a session for replay to begin.
replay_at_once: true
session_limit: 500
# A short lesson is followed by a rehearsal of every class.
session_steps: 30
# A class met late, or in the thousandth session, still renews its pictures.
min_session_slots: 10
# The head keeps moving however much it has seen.
past_limit: 500
# A row that starts at zero never catches up with rows that have grown for months.
warm_rows: true
# These are for a frozen backbone.
allow_int8: false
altered_views: 0
novelty_rule: distance
shrinkage: 1.0
