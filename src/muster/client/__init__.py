"""An HTTP client for Nomad's API."""
