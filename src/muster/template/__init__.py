"""Go templates and their functions. Asks for data and fetches none."""
