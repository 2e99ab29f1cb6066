"""From policies to permissions. It knows nothing of requests."""
