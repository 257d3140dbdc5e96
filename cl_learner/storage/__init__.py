"""Snapshots, the journal and the folder that holds them."""
