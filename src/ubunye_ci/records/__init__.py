"""Where run records are kept."""
