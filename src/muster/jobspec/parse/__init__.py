"""Turns the text of a job file into the job as the API's JSON, with no defaults filled in."""
