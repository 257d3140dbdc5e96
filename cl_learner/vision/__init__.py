"""Backbones, preprocessing, image decoding and inference engines."""
