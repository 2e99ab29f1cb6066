"""The command line: one command a file, imported on use."""

EXAMPLE = "muster agent -dev\nmuster job init\nmuster job run example.nomad.hcl"
