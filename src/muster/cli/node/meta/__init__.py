"""Read and change the metadata of a running node."""

EXAMPLE = "muster node meta apply -node-id 58e0 rack=r2\nmuster node meta read -node-id 58e0"
