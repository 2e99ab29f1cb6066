"""Downloads what `artifact` blocks name."""
