"""The only decoder: files in, pixels and tables out."""
