"""From a likelihood map to detections, slide categories and patient stages."""
