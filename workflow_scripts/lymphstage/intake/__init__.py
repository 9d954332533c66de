"""From folders of slides to rows of the sheet."""
