# A web server in a container. Its node needs a Docker engine, which pulls the image.

job "docker-hello" {
  group "web" {
    network {
      port "http" {
        to = 8080 # Inside the container. On the host it is a dynamic port.
      }
    }

    service {
      name = "docker-hello"
      port = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "server" {
      driver      = "docker"
      user        = "nobody"
      kill_signal = "SIGKILL" # As process 1 of its container, httpd ignores SIGTERM.

      config {
        image   = "busybox:1.36"
        command = "httpd"
        args    = ["-f", "-p", "8080", "-h", "/local"]
        ports   = ["http"]
      }

      template {
        destination = "local/index.html"
        data        = "Hello from container {{ env \"NOMAD_SHORT_ALLOC_ID\" }}\n"
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
