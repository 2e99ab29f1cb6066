# What `muster doctor` needs of Consul:
#   consul acl policy create -name muster-doctor -rules @consul-policy.hcl
#   consul acl token create -description muster-doctor -policy-name muster-doctor

# "read" is enough without -fix.
service_prefix "" {
  policy = "write"
}

node_prefix "" {
  policy = "read"
}

# To learn which node an agent is, before it is believed or told anything.
agent_prefix "" {
  policy = "read"
}

# Only for -fix, to make a dead node leave.
operator = "write"
