"""PE files."""
