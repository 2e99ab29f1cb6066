node_name  = "worker-one"
datacenter = "dc2"
data_dir   = "/opt/consul"
bind_addr  = "127.0.0.1"
server     = false
retry_join = ["10.0.0.11", "10.0.0.12"]
encrypt    = "Y29uc3VsLWdvc3NpcC1rZXktMzItYnl0ZXMtbG9uZyE="
domain     = "corp"
recursors  = ["10.0.0.2"]

enable_local_script_checks = true

ports {
  dns  = 53
  grpc = 8502
}

node_meta {
  zone = "a"
}

dns_config {
  allow_stale = true
  service_ttl {
    "*" = "5s"
  }
}

acl {
  enabled        = true
  default_policy = "deny"
  tokens {
    agent   = "consuls-agent-token"
    default = "consuls-default-token"
  }
}

connect {
  enabled = false
}

limits {
  http_max_conns_per_client = 400
}
