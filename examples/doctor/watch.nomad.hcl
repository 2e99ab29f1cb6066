# Runs the doctor as a service. It needs `muster` on the client, and its tokens in a variable:
#   nomad var put nomad/jobs/muster-doctor nomad_token=... consul_token=...
#   nomad job run watch.nomad.hcl

variable "muster" {
  type    = string
  default = "/usr/local/bin/muster"
}

variable "nomad_address" {
  type    = string
  default = "http://127.0.0.1:4646"
}

variable "consul_address" {
  type    = string
  default = "http://127.0.0.1:8500"
}

variable "flags" {
  type        = list(string)
  default     = []
  description = "Add -fix once you trust what it finds."
}

job "muster-doctor" {
  group "doctor" {
    network {
      port "metrics" {}
    }

    # Keeps the journal when the allocation is replaced.
    ephemeral_disk {
      sticky  = true
      migrate = true
    }

    service {
      name     = "muster-doctor"
      provider = "nomad"
      port     = "metrics"

      check {
        type     = "http"
        path     = "/metrics"
        interval = "30s"
        timeout  = "5s"
      }
    }

    task "doctor" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        # The journal and the scripts go into the folder that it runs in.
        args = concat(
          ["-c", "cd \"$NOMAD_ALLOC_DIR/data\" && exec \"$@\"", "sh", var.muster, "doctor", "-watch"],
          ["-metrics-address=${NOMAD_ADDR_metrics}"],
          var.flags,
          contains(var.flags, "-fix") ? ["-journal=journal.jsonl"] : [],
        )
      }

      env {
        NOMAD_ADDR       = var.nomad_address
        CONSUL_HTTP_ADDR = var.consul_address
      }

      template {
        destination = "secrets/tokens.env"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/muster-doctor" }}
          NOMAD_TOKEN={{ .nomad_token }}
          CONSUL_HTTP_TOKEN={{ .consul_token }}
          {{ end }}
        EOT
      }

      resources {
        cpu    = 200
        memory = 512
      }
    }
  }
}
