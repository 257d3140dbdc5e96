# Tao et al.'s schedule for CIFAR, but from ImageNet weights. It needs a GPU.
# bocl_cifar_scratch.yaml has the paper's own network.
strategy: bocl
frozen_features: false
backbone: resnet18.tv_in1k
image_size: 32
# The paper's thumbnail ResNet-18 has no early downsampling; enlarging four times does as much.
upscale: 128
normalize_contrast: false
stages: []
grids: []
frozen_stages: 0
freeze_batch_norm: false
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
