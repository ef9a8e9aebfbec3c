"""The Report, and the files that are rendered from it."""
