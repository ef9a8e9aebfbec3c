"""`check`: what a change does, found without touching a real output."""
