"""A map of objects: where each was last seen."""
