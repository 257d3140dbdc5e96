# Tao et al. on CIFAR-10 and CIFAR-100: a thumbnail ResNet-18, from scratch. It needs a GPU.
strategy: bocl
frozen_features: false
backbone: thumbnail_resnet18.untrained
image_size: 32
normalize_contrast: false
stages: []
grids: []
frozen_stages: 0
freeze_batch_norm: false
# The paper names no augmentation. Its code crops and flips.
flip: true
crop_padding: 4
epochs: 20
batch_size: 100
momentum: 0.9
clip_norm: 2.0
backbone_lr: 0.001
head_lr: 0.001
first_session_lr_scale: 10.0
session_buffer: 10000
pillars: 0
pillar_batch: 0
class_pillars: 0
session_steps: 0
