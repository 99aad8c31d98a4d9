"""The trainer, what it optimises, and resuming."""
