"""The functions that Nomad gives job files. Each module is imported when one of its functions is called."""
