client {
  enabled               = true
  servers               = ["10.0.0.11", "10.0.0.12:4747"]
  network_interface     = "bond7"
  bridge_network_name   = "jobs0"
  bridge_network_subnet = "172.26.64.0/19"

  meta {
    rack        = "r1"
    "team.name" = "Zoë's"
  }

  host_volume "Postgres" {
    path = "/mnt/disks/postgres"
  }

  host_network "private" {
    cidr = "10.0.0.0/8"
  }
}

plugin "docker" {
  config {
    allow_caps = ["chown", "net_raw"]
    volumes {
      enabled = true
    }
  }
}
