"""Comparisons of methods over data sets and repeats, and the papers' experiments."""
