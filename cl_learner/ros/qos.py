"""Every QoS profile in one place."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

IMAGE_DEPTH = 30
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC_TRANSFORMS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
POSES = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
LABELS = QoSProfile(depth=1000)
RESULTS = QoSProfile(depth=100)
SERVICES = QoSProfile(depth=2000)
"""ROS's default keeps ten requests, and drops the rest of a burst without a word."""


def images(reliable: bool, latched: bool = False) -> QoSProfile:
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=IMAGE_DEPTH, reliability=policy, durability=durability)
