"""What the web page shows of jobs and nodes: one answer for a screen, with a window on its long list."""
