"""Watch and steer the rollouts of jobs."""

EXAMPLE = "muster deployment list\nmuster deployment promote 8e18"
