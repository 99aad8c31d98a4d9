"""What the report and the app share: the look, the drawing code, and how a page is put together."""
