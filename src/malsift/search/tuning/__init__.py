"""Hyperparameter search by the adaptive genetic algorithm."""
