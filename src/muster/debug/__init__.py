"""The archive of `muster operator debug`: what is asked for, what of it may go in, and the file."""
