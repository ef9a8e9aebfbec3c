"""Private Python environments. Standard library only: this runs before anything is installed."""
