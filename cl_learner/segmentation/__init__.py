"""Outlines the object that a person means, and follows it through a take."""
