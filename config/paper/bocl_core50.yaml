# Tao et al. on CORe50. It needs a GPU.
strategy: bocl
frozen_features: false
backbone: resnet18.tv_in1k
image_size: 128
normalize_contrast: false
stages: []
grids: []
frozen_stages: 0
freeze_batch_norm: false
# The paper gives no schedule of its own for CORe50, so this is its schedule for CIFAR.
epochs: 20
batch_size: 100
momentum: 0.9
clip_norm: 2.0
backbone_lr: 0.001
head_lr: 0.001
first_session_lr_scale: 10.0
session_buffer: 15000
pillars: 0
pillar_batch: 0
class_pillars: 0
session_steps: 0
