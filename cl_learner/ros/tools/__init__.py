"""Small nodes that help people teach."""
