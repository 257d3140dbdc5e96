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
# For CORe50 the paper only points to Lomonaco and Maltoni's setting. This is its CIFAR schedule.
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
