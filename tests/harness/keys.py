"""Shorthand for Consul's keys, sessions and transactions."""

import base64


def kv(verb, key, value=None, **fields):
    encoded = {} if value is None else {"Value": base64.b64encode(value).decode()}
    return {"KV": {"Verb": verb, "Key": key, **encoded, **fields}}


def node(verb, **fields):
    return {"Node": {"Verb": verb, "Node": fields}}


def service(verb, node_name, **fields):
    return {"Service": {"Verb": verb, "Node": node_name, "Service": fields}}


def check(verb, **fields):
    return {"Check": {"Verb": verb, "Check": fields}}


def new_session(api, **fields):
    return api.put("/v1/session/create", fields)["ID"]


def index_of(api, path):
    return int(api.request("GET", path).headers["X-Consul-Index"])
