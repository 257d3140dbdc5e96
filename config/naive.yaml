# Training on each experience, with no protection.
strategy: naive
frozen_features: true
# analytic's engine, and its line between known and unknown.
allow_int8: true
altered_views: 8
shrinkage: 0.3
adapter_size: 64
head_lr: 0.003
