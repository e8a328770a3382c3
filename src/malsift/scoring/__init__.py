"""Scoring of column subsets: packed data, one engine per learner, and the objectives."""
