"""Write, show and delete policies."""
