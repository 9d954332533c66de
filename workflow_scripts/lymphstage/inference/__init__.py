"""From a slide and a detector to a likelihood map."""
