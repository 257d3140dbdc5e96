"""Finds taught objects in a frame, follows them, and places them in 3D."""
