# Pooled features of the last layer, as published.
strategy: ncm
normalize_contrast: false
stages: []
grids: []
stage_weights: []
