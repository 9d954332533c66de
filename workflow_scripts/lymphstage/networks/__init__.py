"""The detector's architecture, its device and its files."""
