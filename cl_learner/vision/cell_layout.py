"""What the features of one cell consist of. It is apart from the network, which needs torch."""

from typing import Literal

Output = Literal["pooled", "cells"]
"""Features of a picture as a whole, to name it; or of each cell of a grid, to search it."""

STRIDE = 16
"""A cell's side, in pixels."""

COLOURS = 64
LAYERS = {4: 64, 8: 128, 16: 256}
"""The features taken from the backbone's stage with each stride."""
OWN = COLOURS + sum(LAYERS.values())
"""These come first, and describe the cell itself."""

NEIGHBOUR = 48
"""A summary of each of the eight cells around it."""
MIXED = 512
"""Random combinations of all the others, rectified, so that a linear model can bend."""

FEATURES = OWN + 8 * NEIGHBOUR + MIXED
