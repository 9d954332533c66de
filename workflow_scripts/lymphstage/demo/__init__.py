"""A small project of generated slides."""
