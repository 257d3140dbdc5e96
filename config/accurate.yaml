# analytic on DINOv2 and ResNet-18 together: better at naming and at noticing unknown objects, and slower.
strategy: analytic
backbone: facebook/dinov2-small
joined_backbone: resnet18.a1_in1k
image_size: 126
normalize_contrast: false
stages: [2, 5, 8, 11]
grids: [1, 1, 1, 1]
pooling: centre_mean
stage_weights: [1.0, 1.0, 1.0, 1.0]
output_weight: 1.0
view_spread: 0.16
sharpness: 18.0
novelty_margin: 1.15
