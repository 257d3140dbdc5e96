"""How a memory lies on disk: snapshots, a node's folder and earlier formats (docs/format.md)."""
