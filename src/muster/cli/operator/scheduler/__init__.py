"""Read and change the scheduler's settings."""

EXAMPLE = "muster operator scheduler set-config -scheduler-algorithm spread"
