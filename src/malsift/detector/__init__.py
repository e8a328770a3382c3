"""The training procedure, its figures, the model file, and scanning."""
