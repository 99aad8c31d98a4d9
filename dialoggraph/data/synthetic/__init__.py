"""Generated scenes with dialogs, for the demo and the tests."""
