"""A repository's tasks: finding and loading them, their order, and which ones a call is about."""
