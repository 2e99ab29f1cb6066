# One of the two services of shop.py. The test puts its name in place of NAME.
variable "python" { type = string }
variable "program" { type = string }

job "NAME" {
  update {
    min_healthy_time = "100ms"
  }

  group "shop" {
    shutdown_delay = "2s"

    # Nomad would otherwise ask for Consul 1.8.
    constraint {
      attribute = "${attr.consul.version}"
      operator  = "semver"
      value     = ">= 1.7.0"
    }

    network {
      port "http" {}
    }

    service {
      name = "NAME"
      port = "http"
      check {
        type     = "http"
        path     = "/pid"
        interval = "1s"
        timeout  = "30s"
      }
    }

    task "shop" {
      driver = "raw_exec"
      config {
        command = var.python
        args    = ["-IS", var.program, "${NOMAD_PORT_http}"]
      }

      env {
        DNS_PORT = "${attr.consul.dns.port}"
      }

      template {
        destination = "local/backs"
        change_mode = "noop"
        data        = "{{ range service \"back\" }}{{ .Address }}:{{ .Port }} {{ end }}"

        # Nomad's default of 5 s would need a longer shutdown_delay, and so a longer test.
        wait {
          min = "10ms"
          max = "40ms"
        }
      }

      template {
        destination = "local/settings"
        data        = "{{ key \"shop/motto\" }} {{ with nomadVar \"nomad/jobs/NAME\" }}{{ .secret }}{{ end }}"
      }

      resources {
        cpu    = 20
        memory = 64
      }
    }
  }
}
