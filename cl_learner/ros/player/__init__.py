"""The parts of the bag player."""
