# CWR with replay for a robot: on analytic's frozen features, and mended for a long life.
strategy: cwr
frozen_features: true
adapter_size: 64
head_lr: 0.1
# A step on stored features is cheap, so it takes many, and each covers many classes.
first_session_passes: 4
passes: 4
replay_batch: 64
memory_size: 3000
# Nobody need end a session for replay to begin.
replay_at_once: true
session_limit: 500
# A short lesson is followed by a rehearsal of every class.
session_steps: 30
# A class met late, or in the thousandth session, still renews its samples.
min_session_slots: 10
# The head keeps moving however much it has seen.
past_limit: 100
