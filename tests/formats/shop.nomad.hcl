job "shop" {
  namespace = "retail"
  node_pool = "front"
  priority  = 70
  meta { owner = "Zoë's team" }

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "web" {
    update {
      min_healthy_time = "100ms"
      auto_revert      = true
    }
    disconnect { lost_after = "1h" }
    network {
      port "http" {}
    }

    service {
      name = "shop"
      port = "http"
      tags = ["public"]
      check {
        type     = "tcp"
        interval = "1s"
        timeout  = "10s"
      }
    }

    task "server" {
      driver = "raw_exec"
      config {
        command = "python3"
        args    = ["-m", "http.server", "${NOMAD_PORT_http}"]
      }
      template {
        destination = "local/greeting"
        data        = "{{ key \"shop/greeting\" }}"
      }
    }
  }
}
