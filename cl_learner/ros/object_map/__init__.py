"""The object_map node."""
