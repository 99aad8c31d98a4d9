"""Every feature, timed through Python and the command line."""
