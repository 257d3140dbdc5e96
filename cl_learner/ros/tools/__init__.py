"""The nodes around the learner. The modules that start them are one folder up."""
