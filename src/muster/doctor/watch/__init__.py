"""-watch: the doctor as a service."""
