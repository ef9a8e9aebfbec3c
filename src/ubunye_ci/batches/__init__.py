"""Appending each batch once: its key, its ledger and the claim on it."""
