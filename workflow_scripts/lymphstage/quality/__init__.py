"""Whether all of a slide's tissue was found, and is fit to judge."""
