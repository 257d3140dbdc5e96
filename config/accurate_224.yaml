# What `accurate` was in the first release, for a robot that must join such a fleet.
strategy: analytic
backbone: facebook/dinov2-small
image_size: 224
normalize_contrast: false
# An early block brings the colour and texture that the class token leaves out.
stages: [2]
grids: [1]
pooling: mean
stage_weights: [4.0]
output_weight: 1.0
view_spread: 0.066
shrinkage: 0.3
sharpness: 25.0
novelty_margin: 1.3
novelty_rule: distance
altered_views: 0
