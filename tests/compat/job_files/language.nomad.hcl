/* Operators, templates, loops, locals and dynamic blocks. */
locals {
  doubled = [for port in local.ports : port * 2] // Uses a later local.
  people  = [{ name = "ann", pets = ["cat"] }, { name = "bob", pets = ["dog", "eel"] }]
}

locals {
  ports = [80, 443]
  arch  = attr.cpu.arch
}

job language {
  dynamic "group" {
    for_each = { blue = 1, green = 2 }
    labels   = ["web-${group.key}"]
    content {
      count = group.value
      network {
        dynamic "port" {
          for_each = local.ports
          iterator = each
          labels   = ["${group.key}${each.key}"]
          content { static = each.value }
        }
        port "last" {}
      }
      dynamic "service" {
        for_each = convert(["b", "a", "b"], set(string))
        content { name = "${service.key}-${service.value}" }
      }
    }
  }

  task "values" {
    config {
      arithmetic = [1 + 2 * 3, (1 + 2) * 3, 10 - 2 - 3, 7 / 2, -7 % 3, 7.5 % 2, 5 % 0, - -1, "2" + "3", 1e3, 2 * 3 % 4, 9007199254740993]
      exact      = [0.1 + 0.2 == 0.3, "${0.1 + 0.2} ", "${2 / 3} ", "${9007199254740993 + 2} ", "${1.50} ", "${1e-7} "]
      logic      = [1 < 2 && 2 <= 2, 1 > 2 || 2 >= 3, !true, !"false", true || false && false, 1 < 2 == true]
      equality   = [1 == "1", 1 == true, null == null, [1] == [1], { a = 1 } != { a = 2 }, range(0) == []]
      choices    = [true ? 1 : "a", false ? [][0] : 2, true ? [1] : ["a", "b"], true ? { a = 1 } : { b = "x" }, false ? 1 : true ? 2 : 3]
      loops = [
        local.doubled,
        [for index, person in local.people : "${index}:${person.name}" if index > 0],
        { for person in local.people : person.name => length(person.pets) },
        { for word in ["ab", "c", "de"] : strlen(word) => word... },
        [for key, value in { b = 1, a = 2 } : [key, value]],
      ]
      splats  = [local.people[*].name, local.people[*].pets[0], local.people.*.pets[0], local.people[0][*].name, null[*]]
      indexes = [local.people.1.pets.0, local["ports"]["1"], [[1, 2]].0[1], max(local.ports...)]
      keys = [{
        plain         = 1, "quoted" : 2
        (upper("a"))  = 3
        "${1 + 1}nd"  = 4
        5             = 5
        true          = 6
        null          = 7
        with-a-hyphen = 8
      }]
      escapes    = ["a\tb\n\"\\", "\u00e9\U0001F600", "e\u0301", "$${a} %%{b} $$ $ % $$${c}", "café"]
      run_time   = ["${attr.unique.network.ip-address}", "${ meta["a.b"] }", "x${NOMAD_TASK_DIR}/y", node.class, local.arch, "${a.0.b}"]
      unwrapped  = ["${1}", "${[1]}", "${1}${2}", "${true} "]
      directives = ["%{if 1 > 2}a%{else}b%{endif}", "%{for i, p in local.ports}${i}=${p};%{endfor}", "a  ${~ "b" ~}  c", "%{if false}a%{endif}"]
      nested     = "a${"b${upper("c")}"}"
      lines = (
        1 +
        2
      )
      plain = <<EOT
  kept \n "as is" ${1 + 1} $${not}
EOT not the end
  EOT
      empty = <<EOT
EOT
      indented = <<-EOT
        first
          ${upper("second")}

   
        third
      EOT
      stripped = <<-EOT
        start
        %{for port in local.ports~}
          port ${port}
        %{endfor~}
        end
      EOT
      stripped_before = <<-EOT
        start
        %{~ if true ~}
          inside
        %{~ endif }
        end
      EOT
      unindented = <<-EOT
${1}
        two
      EOT
      in_a_call = trimspace(<<-EOT
        inner
        EOT
      )
    }
  }
}
