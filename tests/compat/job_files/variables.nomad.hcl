variables {
  short = "default"
}

variable "untyped" {}

variable "inferred" {
  default = 1
}

variable "nothing" {
  type    = string
  default = null
}

variable "zones" {
  description = "A set sorts its elements and drops repeats."
  type        = set(string)
  default     = ["a"]
  validation {
    condition     = length(var.zones) > 0
    error_message = "Name a zone."
  }
}

variable "servers" {
  type    = map(object({ port = number, tls = bool }))
  default = { b = { port = 2, tls = false }, a = { port = 1, tls = true } }
}

variable "debug" {
  type    = bool
  default = false
}

job "variables" {
  task "values" {
    config {
      values = [var]
    }
  }
}
