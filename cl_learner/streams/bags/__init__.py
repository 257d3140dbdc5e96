"""Reads and writes rosbag2 recordings, and reads ROS 1's, without ROS."""

from cl_learner.streams.bags.bag import bag_frames, is_bag
from cl_learner.streams.bags.reader import UnlabelledBagError, read_bag
from cl_learner.streams.bags.writer import BagWriter, write_bag

__all__ = ["BagWriter", "UnlabelledBagError", "bag_frames", "is_bag", "read_bag", "write_bag"]
