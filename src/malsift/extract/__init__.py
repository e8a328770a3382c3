"""From APKs, PE files and sandbox reports to named features. Nothing is run, unpacked to disk or contacted."""
