"""Optimisers, the search space, the fitness and the loop that joins them."""
