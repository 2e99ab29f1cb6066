# For Consul agents that listen only on loopback: repairs each node from the inside, once.
# It needs `muster` on every client, and its tokens in a variable:
#   nomad var put nomad/jobs/muster-doctor-local nomad_token=... consul_token=...
#   nomad job run local.nomad.hcl
# To keep it running, make the type "system", and add "-watch" and "-metrics-address=none" to the flags.

variable "muster" {
  type    = string
  default = "/usr/local/bin/muster"
}

variable "nomad_address" {
  type    = string
  default = "http://127.0.0.1:4646"
}

variable "flags" {
  type    = list(string)
  default = ["-fix", "-yes"]
}

job "muster-doctor-local" {
  type = "sysbatch"

  group "doctor" {
    # Drift that remains is exit code 2, and another run would find the same.
    restart {
      attempts = 0
    }

    task "doctor" {
      driver = "raw_exec"

      config {
        command = var.muster
        args    = concat(["doctor", "-local", "-consul"], var.flags)
      }

      env {
        NOMAD_ADDR = var.nomad_address
      }

      template {
        destination = "secrets/tokens.env"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/muster-doctor-local" }}
          NOMAD_TOKEN={{ .nomad_token }}
          CONSUL_HTTP_TOKEN={{ .consul_token }}
          {{ end }}
        EOT
      }

      resources {
        cpu    = 100
        memory = 256
      }
    }
  }
}
