"""Errors, atomic writes, progress and worker threads."""
