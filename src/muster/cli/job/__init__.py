"""Run, inspect and stop jobs."""

EXAMPLE = "muster job plan web.nomad.hcl\nmuster job run web.nomad.hcl\nmuster job status web"
