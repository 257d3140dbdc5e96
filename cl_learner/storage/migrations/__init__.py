"""The one place that knows earlier formats. Each function gives today's form of something old."""

from cl_learner.storage.migrations.version1 import shared, snapshot_store
from cl_learner.storage.migrations.version1_folder import FILE_PATTERNS, has_autosave, read_autosave
from cl_learner.storage.migrations.version2 import migrate

__all__ = [
    "FILE_PATTERNS",
    "has_autosave",
    "migrate",
    "read_autosave",
    "shared",
    "snapshot_store",
]
