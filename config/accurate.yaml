# analytic on DINOv2's class token: better at telling look-alikes apart, and far slower.
strategy: analytic
backbone: facebook/dinov2-small
image_size: 224
normalize_contrast: false
stages: []
grids: []
stage_weights: [1.0]
view_spread: 0.25
shrinkage: 0.3
sharpness: 25.0
novelty_margin: 1.3
