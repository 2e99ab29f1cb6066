# Sets every argument of every block, each to a value of its own. It is parsed, never run.
job "label" {
  id          = "shop-id"
  name        = "shop"
  region      = "north"
  namespace   = "retail"
  type        = "service"
  priority    = 61
  all_at_once = true
  datacenters = ["dc1", "dc2"]
  node_pool   = "pool"
  meta        = { "a.b" = 1, flag = true }

  constraint {
    attribute = "${attr.kernel.name}"
    operator  = "!="
    value     = "plan9"
  }
  constraint { distinct_hosts = true }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint { version = ">= 1.1" }
  constraint { semver = ">= 1.2" }
  constraint { regexp = "^a" }
  constraint { set_contains = "a,b" }
  affinity {
    attribute = "${node.class}"
    operator  = ">"
    value     = "b"
    weight    = -50
  }
  affinity { set_contains_any = "c,d" }
  affinity { set_contains_all = "e,f" }
  spread {
    attribute = "${node.datacenter}"
    weight    = 40
    target "dc1" { percent = 70 }
  }
  update {
    stagger           = "31s"
    max_parallel      = 2
    health_check      = "checks"
    min_healthy_time  = "11s"
    healthy_deadline  = "4m"
    progress_deadline = "1h30m"
    canary            = 1
    auto_revert       = true
    auto_promote      = false
  }
  multiregion {
    strategy {
      max_parallel = 3
      on_failure   = "fail_all"
    }
    region "north" {
      count       = 4
      datacenters = ["n1"]
      node_pool   = "north-pool"
      meta { side = "n" }
    }
  }
  periodic {
    enabled          = true
    cron             = "@daily"
    crons            = ["@hourly"]
    prohibit_overlap = false
    time_zone        = "Europe/Oslo"
  }
  parameterized {
    payload       = "required"
    meta_required = ["r"]
    meta_optional = ["o"]
  }
  reschedule {
    attempts       = 5
    interval       = "2h"
    delay          = "6s"
    delay_function = "fibonacci"
    max_delay      = "7m"
    unlimited      = false
  }
  migrate {
    max_parallel     = 6
    health_check     = "task_states"
    min_healthy_time = "12s"
    healthy_deadline = "8m"
  }
  ui {
    description = "The shop"
    link {
      label = "Manual"
      url   = "https://example.com/"
    }
  }
  vault { role = "of-the-job" }
  secret "of_the_job" { path = "job/path" }

  task "loose" { driver = "exec" }

  group "inherits" {
    vault { role = "of-the-group" }
    secret "of_the_group" { path = "group/path" }
    task "first" {}
  }

  group "web" {
    count                        = 3
    shutdown_delay               = "1.5s"
    stop_after_client_disconnect = "9m"
    max_client_disconnect        = "10m"
    prevent_reschedule_on_lost   = true
    meta { tier = "front" }
    constraint { value = "g" }
    affinity { weight = 1 }
    spread { weight = 2 }
    update { canary = 2 }
    migrate { max_parallel = 7 }
    reschedule { attempts = 8 }
    restart {
      interval         = "13m"
      attempts         = 9
      delay            = 250
      mode             = "delay"
      render_templates = true
    }
    disconnect {
      lost_after           = "14m"
      stop_on_client_after = "15m"
      replace              = false
      reconcile            = "best_score"
    }
    ephemeral_disk {
      sticky  = true
      migrate = false
      size    = 301
    }
    consul {
      namespace = "cn"
      cluster   = "cc"
      partition = "cp"
    }
    volume "data" {
      type            = "csi"
      source          = "disk"
      read_only       = true
      sticky          = true
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
      per_alloc       = true
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }
    scaling {
      min     = 1
      max     = 10
      enabled = true
      type    = "horizontal"
      policy {
        cooldown = "1m"
        check "load" {
          strategy "target-value" { target = 0.7 }
        }
      }
    }
    network {
      mode     = "bridge"
      device   = "eth0"
      cidr     = "10.0.0.0/8"
      ip       = "10.0.0.1"
      hostname = "web"
      mbits    = 20
      port "admin" {
        static           = 8001
        to               = 81
        host_network     = "private"
        ignore_collision = true
      }
      port "http" { to = -1 }
      dns {
        servers  = ["10.0.0.53"]
        searches = ["example.com"]
        options  = ["ndots:2"]
      }
      cni {
        args = { key = "value" }
      }
    }
    network {
      reserved_ports "old" { static = 8002 }
    }

    service {
      name                = "web"
      tags                = ["a"]
      canary_tags         = ["b"]
      enable_tag_override = true
      port                = 8080
      address_mode        = "host"
      address             = "10.0.0.2"
      task                = "server"
      on_update           = "ignore"
      provider            = "consul"
      cluster             = "second"
      kind                = "api-gateway"
      meta { m = "1" }
      canary_meta { c = "2" }
      tagged_addresses { wan = "192.0.2.1" }
      identity { aud = ["consul.io"] }
      weights {
        passing = 5
        warning = 2
      }
      check_restart {
        limit           = 4
        grace           = "16s"
        ignore_warnings = true
      }
      check {
        name                     = "alive"
        type                     = "http"
        command                  = "true"
        args                     = ["-x"]
        path                     = "/health"
        protocol                 = "https"
        port                     = "http"
        expose                   = true
        address_mode             = "alloc"
        advertise                = "adv"
        interval                 = "17s"
        timeout                  = "18ms"
        initial_status           = "warning"
        notes                    = "note"
        tls_server_name          = "web.example.com"
        tls_skip_verify          = true
        method                   = "POST"
        grpc_service             = "Health"
        grpc_use_tls             = true
        task                     = "checker"
        success_before_passing   = 2
        failures_before_critical = 4
        failures_before_warning  = 3
        body                     = "{}"
        on_update                = "require_healthy"
        header { X-Token = ["1", 2] }
        check_restart { limit = 5 }
      }
      connect {
        native = true
        sidecar_service {
          tags                      = ["proxy"]
          port                      = "side"
          disable_default_tcp_check = true
          meta { s = "3" }
          proxy {
            local_service_address = "127.0.0.2"
            local_service_port    = 9000
            config { protocol = "http" }
            expose {
              path {
                path            = "/metrics"
                protocol        = "http2"
                local_path_port = 9001
                listener_port   = "metrics"
              }
            }
            upstreams {
              destination_name       = "db"
              destination_namespace  = "dn"
              destination_peer       = "peer"
              destination_partition  = "part"
              destination_type       = "service"
              local_bind_port        = 5432
              datacenter             = "dc3"
              local_bind_address     = "127.0.0.3"
              local_bind_socket_path = "db.sock"
              local_bind_socket_mode = "0600"
              mesh_gateway { mode = "local" }
              config { connect_timeout_ms = 500 }
            }
            transparent_proxy {
              uid                    = 101
              outbound_port          = 15001
              exclude_inbound_ports  = ["admin"]
              exclude_outbound_ports = [53]
              exclude_outbound_cidrs = ["10.1.0.0/16"]
              exclude_uids           = ["102"]
              no_dns                 = true
            }
          }
        }
        sidecar_task {
          name           = "side"
          driver         = "docker"
          user           = "proxy"
          kill_timeout   = "19s"
          shutdown_delay = "20s"
          kill_signal    = "SIGQUIT"
          config { image = "envoy" }
          env { E = "e" }
          meta { M = "m" }
          resources { cpu = 50 }
          logs { max_files = 2 }
          volume_mount { volume = "data" }
          identity { name = "side" }
        }
        gateway {
          proxy {
            connect_timeout                     = "21s"
            envoy_gateway_bind_tagged_addresses = true
            envoy_gateway_no_default_bind       = true
            envoy_dns_discovery_type            = "STRICT_DNS"
            envoy_gateway_bind_addresses "public" {
              address = "0.0.0.0"
              port    = 8443
            }
            config { level = 1 }
          }
          ingress {
            tls {
              enabled         = true
              tls_min_version = "TLSv1_2"
              tls_max_version = "TLSv1_3"
              cipher_suites   = ["suite"]
              sds {
                cluster_name  = "sds"
                cert_resource = "cert"
              }
            }
            listener {
              port     = 8444
              protocol = "http"
              service {
                name                    = "inner"
                hosts                   = ["inner.example.com"]
                max_connections         = 11
                max_pending_requests    = 12
                max_concurrent_requests = 13
                tls { enabled = true }
                request_headers {
                  remove = ["R"]
                  add { A = "a" }
                  set { S = "s" }
                }
                response_headers { remove = ["Q"] }
              }
            }
          }
          terminating {
            service {
              name      = "outer"
              ca_file   = "ca.pem"
              cert_file = "cert.pem"
              key_file  = "key.pem"
              sni       = "outer.example.com"
            }
          }
          mesh {}
        }
      }
    }

    task "server" {
      driver         = "docker"
      user           = "www"
      leader         = true
      kill_timeout   = "22s"
      shutdown_delay = "23s"
      kill_signal    = "SIGINT"
      kind           = "plain"
      env            = { PORT = "${NOMAD_PORT_http}" }
      meta { owner = "shop" }
      constraint { value = "t" }
      affinity { weight = 3 }
      restart { attempts = 0 }
      consul { cluster = "tc" }
      service { name = "direct" }
      dispatch_payload { file = "input.json" }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      config {
        image   = "web:1"
        absent  = null
        labels  = { a = { b = 1 } }
        sysctl  = merge({ c = 2 })
        mounts  = [{ type = "bind" }]
        numbers = [1.5, 2.0, -3]
        mount { target = null }
        mount {
          options "x" "y" { z = {} }
        }
      }
      resources {
        cpu        = "100"
        cores      = 2
        memory     = 256
        memory_max = 512
        disk       = 10
        secrets    = 3
        iops       = 4
        network {
          port "legacy" { static = 8003 }
        }
        device "nvidia/gpu" {
          count = 2
          constraint { value = "d" }
          affinity { weight = 4 }
        }
        numa {
          affinity = "require"
          devices  = ["nvidia/gpu"]
        }
      }
      logs {
        max_files     = 3
        max_file_size = 5
        enabled       = true
        disabled      = false
      }
      artifact {
        source      = "https://example.com/a.zip"
        destination = "local/a"
        mode        = "dir"
        insecure    = true
        chown       = true
        options { checksum = "md5:00" }
        headers { Accept = "*/*" }
      }
      vault {
        policies               = ["p"]
        role                   = "own"
        namespace              = "vn"
        cluster                = "vc"
        env                    = false
        disable_file           = true
        change_mode            = "signal"
        change_signal          = "SIGUSR1"
        allow_token_expiration = true
      }
      secret "own" {
        provider = "nomad"
        path     = "own/path"
        config { namespace = "sn" }
        env { K = "k" }
      }
      template {
        source               = "local/in"
        destination          = "local/out"
        data                 = "[[ env \"A\" ]]"
        change_mode          = "script"
        change_signal        = "SIGHUP"
        once                 = true
        splay                = "24s"
        perms                = "0600"
        uid                  = 1000
        gid                  = 1001
        left_delimiter       = "[["
        right_delimiter      = "]]"
        env                  = false
        vault_grace          = "25s"
        error_on_missing_key = true
        wait {
          min = "1s"
          max = "2s"
        }
        change_script {
          command       = "reload"
          args          = ["now"]
          timeout       = "26s"
          fail_on_error = true
        }
      }
      volume_mount {
        volume           = "data"
        destination      = "/data"
        read_only        = true
        propagation_mode = "private"
        selinux_label    = "Z"
      }
      csi_plugin {
        id                     = "csi"
        type                   = "node"
        mount_dir              = "/csi"
        stage_publish_base_dir = "/stage"
        health_timeout         = "27s"
      }
      scaling "cpu" { max = 500 }
      scaling "mem" { min = 64 }
      identity {
        name          = "extra"
        aud           = ["example.com"]
        change_mode   = "signal"
        change_signal = "SIGUSR2"
        env           = true
        file          = true
        filepath      = "local/token"
        service_name  = "direct"
        ttl           = "28m"
      }
      identity { env = true }
      action "flush" {
        command = "flush"
        args    = ["all"]
      }
      schedule {
        cron {
          start    = "0 9 * * *"
          end      = "0 17"
          timezone = "UTC"
        }
      }
    }
  }
}
