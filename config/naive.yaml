strategy: naive
normalize_contrast: true
image_size: 64
stages: [3]
grids: [1]
stage_weights: []
frozen_stages: 0
pooling: mean
