"""Warm worker processes: the scheduler, the pool and what runs inside each."""
