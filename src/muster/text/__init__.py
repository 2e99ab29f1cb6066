"""Small helpers for what people type: files, durations and misspelt names."""
