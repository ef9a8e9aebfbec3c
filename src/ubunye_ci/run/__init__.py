"""`run`: dates, attempts and resuming."""
