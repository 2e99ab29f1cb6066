# A web service, and a second task whose template finds it.

job "hello" {
  update {
    min_healthy_time = "1s"
  }

  group "web" {
    network {
      port "http" {}
    }

    service {
      name     = "hello"
      provider = "nomad"
      port     = "http"
      tags     = ["example"]

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    restart {
      attempts = 10
      delay    = "2s"
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "python3"
        args    = ["-m", "http.server", "--bind", "${NOMAD_IP_http}", "--directory", "local", "${NOMAD_PORT_http}"]
      }

      template {
        destination = "local/index.html"
        data        = "Hello from allocation {{ env \"NOMAD_SHORT_ALLOC_ID\" }}\n"
      }

      resources {
        cpu    = 50
        memory = 64
      }
    }
  }

  group "client" {
    task "watcher" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "cat local/peers.txt; exec sleep 1000000"]
      }

      # The task restarts, and prints the file again, whenever the service's instances change.
      template {
        destination = "local/peers.txt"
        splay       = "0s"
        data        = <<-EOT
          hello is at:{{ range nomadService "hello" }} {{ .Address }}:{{ .Port }}{{ else }} no address{{ end }}
        EOT
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
