"""HCL syntax and evaluation. Knows nothing of jobs."""
