"""Models that read a photo together with text."""
