"""Photos and image features, looked up by id."""
