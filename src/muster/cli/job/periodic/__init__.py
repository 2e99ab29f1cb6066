"""Launch periodic jobs by hand."""
