"""Find lymph-node metastases in H&E whole-slide images, and stage patients."""

__version__ = "0.1.0"
