# Pooled features of the last layer, as published.
strategy: slda
normalize_contrast: false
stages: []
grids: []
stage_weights: []
