"""The server's I/O: commits, evaluations, node connections and watchers."""
