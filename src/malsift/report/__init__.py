"""Typed results as terminal text and as JSON."""
