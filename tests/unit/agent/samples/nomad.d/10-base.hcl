name       = "worker-1"
datacenter = "east"
data_dir   = "/opt/nomad/data"
bind_addr  = "0.0.0.0"
log_level  = "INFO"

advertise {
  http = "{{ GetInterfaceIP \"lo\" }}"
  rpc  = "10.0.0.11:4647"
  serf = "10.0.0.11"
}

server {
  enabled          = true
  bootstrap_expect = 1
  encrypt          = "bm9tYWQtZ29zc2lwLWtleS1vZi0zMi1ieXRlcy1vayE="
}

acl {
  enabled = true
}

consul {
  address = "127.0.0.1:8500"
  token   = "nomads-consul-token"
}

vault {
  enabled = false
  address = "https://vault.example.com:8200"
}

telemetry {
  prometheus_metrics = true
  statsd_address     = "127.0.0.1:8125"
}
