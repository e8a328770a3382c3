"""Fusing classifiers with an interval type-3 fuzzy system."""
