"""Watch and steer the rollouts of jobs."""
