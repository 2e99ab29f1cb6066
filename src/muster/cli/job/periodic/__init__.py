"""Launch periodic jobs by hand."""

EXAMPLE = "muster job periodic force backup"
