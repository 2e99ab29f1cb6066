"""List, rotate and remove the cluster's keys."""
