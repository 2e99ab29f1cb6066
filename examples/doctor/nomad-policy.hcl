# What `muster doctor` needs of Nomad:
#   nomad acl policy apply muster-doctor nomad-policy.hcl
#   nomad acl token create -name=muster-doctor -policy=muster-doctor

namespace "*" {
  capabilities = [
    "list-jobs",
    "read-job",

    # Only for -fix. Nomad asks for submit-job to delete an entry of its catalog.
    "submit-job",
    "scale-job",

    # Only for -allow-restart.
    # "alloc-lifecycle",
  ]
}

node {
  policy = "read"
}
