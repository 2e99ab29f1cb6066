"""Let new nodes join."""

EXAMPLE = "muster node intro create -node-name worker-7"
