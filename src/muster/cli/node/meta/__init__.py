"""Read and change the metadata of a running node."""
