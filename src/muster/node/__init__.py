"""The node's I/O: carries out what lifecycle decides."""
