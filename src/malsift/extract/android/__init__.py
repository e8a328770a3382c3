"""APKs and their bundles."""
