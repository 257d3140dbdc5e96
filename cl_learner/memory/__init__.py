"""What was taught, and how it is stored and shared. docs/format.md describes the bytes."""
