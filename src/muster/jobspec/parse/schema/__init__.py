"""Every block and argument of a Nomad 1.11 job, as tables from the API's names to HCL's."""
