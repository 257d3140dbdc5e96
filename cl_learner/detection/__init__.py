"""Proposes boxes for the taught objects: the detectors, how they are fitted, and the search."""
