"""Read and change the scheduler's settings."""
