# A web server that runs wherever python3 does.
#
#   muster job run example.nomad.hcl
#   muster service info example-web
job "example" {
  group "web" {
    count = 1

    # A change replaces one allocation at a time, and goes back if the new one does not turn healthy.
    update {
      min_healthy_time = "1s" # 10s by default, which gives a bad version more time to show
      auto_revert      = true
    }

    # Each allocation gets a free port, which its tasks know as NOMAD_PORT_http.
    network {
      port "http" {}
    }

    # The service is listed while its task runs and its check passes.
    service {
      name     = "example-web"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "server" {
      # Outside "muster agent -dev", the agent's config has to enable this driver.
      driver = "raw_exec"

      config {
        command = "python3"
        args = [
          "-u", "-m", "http.server", "${NOMAD_PORT_http}",
          "--bind", "${NOMAD_IP_http}",
          "--directory", "${NOMAD_TASK_DIR}",
        ]
      }

      template {
        destination = "local/index.html"
        data        = <<-EOT
          Hello from {{ env "NOMAD_ALLOC_NAME" }}
        EOT
      }

      resources {
        cpu    = 100 # MHz
        memory = 64  # MB
      }
    }
  }
}
