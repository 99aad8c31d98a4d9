"""Several models side by side, each over its seeds."""
