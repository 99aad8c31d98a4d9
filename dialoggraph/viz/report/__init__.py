"""The HTML report: one page that holds its own data, photos, style and script."""
