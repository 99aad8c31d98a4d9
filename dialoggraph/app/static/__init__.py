"""The template, the style and the scripts of the app's page."""
