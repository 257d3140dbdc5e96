"""Where things are in 3D: calibration, depth and positions."""
