# A web server that runs the host's python3 as "nobody", apart from all else. Its node's agent must be root.

job "exec-hello" {
  group "web" {
    network {
      port "http" {}
    }

    service {
      name = "exec-hello"
      port = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "server" {
      driver = "exec"

      config {
        command = "python3"
        args    = ["-m", "http.server", "--bind", "${NOMAD_IP_http}", "--directory", "/local", "${NOMAD_PORT_http}"]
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
}
