"""Our speed beside the engine's own command and a hand-written loop. See docs/speed.md."""
