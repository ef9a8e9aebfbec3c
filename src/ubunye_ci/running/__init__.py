"""Running tasks: the scheduler, its warm workers and their environments."""
