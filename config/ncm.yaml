# Pooled features of the last layer, as published.
strategy: ncm
normalize_contrast: false
stages: []
grids: []
stage_weights: []
# None of analytic's refinements.
allow_int8: false
altered_views: 0
novelty_rule: distance
shrinkage: 1.0
