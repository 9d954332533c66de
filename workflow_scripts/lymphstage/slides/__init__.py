"""Pixels, outlines and tissue of one slide."""
