"""Releases, the correlation of attempts, the evidence that joins them, and tracing."""
