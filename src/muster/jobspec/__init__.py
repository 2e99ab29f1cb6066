"""From a job's text to a validated job."""
