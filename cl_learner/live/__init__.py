"""Learning from a live camera, free of ROS: pairing, teaching and the worker threads."""
