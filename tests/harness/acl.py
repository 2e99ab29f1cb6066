"""Agents with ACLs on, and tokens for them."""

import uuid

from tests.harness.waiting import eventually

ACLS = {"enabled": True, "token_min_expiration_ttl": "1ms"}


def start_closed(cluster, name="agent", **settings):
    """A server that is a node too, unless `client=None`. Its `api` and `consul` send the management token."""
    agent = cluster.add(name, **{"server": {}, "client": {}, "acl": ACLS, **settings}).start()
    eventually(lambda: agent.api.get("/v1/agent/health"))
    use_token(agent, agent.api.post("/v1/acl/bootstrap")["SecretID"])
    return agent


def start_closed_node(cluster, server, name="node", *, acl=None, limits=None, **client):
    invitation = server.api.post("/v1/acl/identity/client-introduction-token", {"NodePool": "all"})["JWT"]
    servers = [f"127.0.0.1:{server.config['ports']['rpc']}"]
    acl = {**ACLS, **(acl or {})}
    acl["tokens"] = {"join": invitation, **acl.get("tokens", {})}
    node = cluster.add(name, client={"servers": servers, **client}, acl=acl, limits=limits or {}).start()
    use_token(node, server.token)
    eventually(lambda: [each for each in node.api.get("/v1/nodes") if each["Name"] == name])
    return node


def use_token(agent, secret):
    agent.token = secret
    agent.api, agent.consul = agent.api.with_token(secret), agent.consul.with_token(secret)


def new_token(api, rules, **fields):
    """With a policy of its own. It has "AccessorID", "SecretID" and "Policies"."""
    name = f"policy-{uuid.uuid4().hex[:8]}"
    api.post(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
    return api.post("/v1/acl/token", {"Type": "client", "Policies": [name], **fields})
