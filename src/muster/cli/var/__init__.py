"""Keep secrets and settings for jobs."""
