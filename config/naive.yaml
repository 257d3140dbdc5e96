# Training on each experience, with no protection.
strategy: naive
frozen_features: true
adapter_size: 64
head_lr: 0.003
