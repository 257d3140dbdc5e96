"""The data sets of the continual learning papers, played as their protocols say."""
