"""The routes of Nomad's port for tokens, variables, keys and snapshots."""

from tests.e2e.permissions.row import ANY_TOKEN, MANAGEMENT, OPEN, OWN_TOKEN, Row, lacking

_SHOP = "namespace=shop"
_RULES = 'node { policy = "read" }'
_TOKEN = {"Type": "client", "Policies": ["shop-policy"]}
_ROLE = {"Policies": [{"Name": "shop-policy"}]}


def stage_acls(api, edition):
    """For the rows of both ports."""
    names = {}
    for name in ("policy", "old-policy"):
        api.post(f"/v1/acl/policy/shop-{name}", {"Name": f"shop-{name}", "Rules": _RULES})
    for name in ("role", "old_role"):
        names[name] = api.post("/v1/acl/role", _ROLE | {"Name": f"shop-{name}-{edition}"})["ID"]
    for name in ("token", "old_token"):
        names[name] = api.post("/v1/acl/token", _TOKEN | {"Name": "shop-token"})["AccessorID"]
    return names


def stage_keys(api):
    """One that has never sealed or signed anything, and so can be removed."""
    return {"key": api.put("/v1/operator/keyring/rotate?publish_time=4000000000000000000")["Key"]["KeyID"]}


READS = [
    Row("GET /v1/acl/tokens", MANAGEMENT, shows="$token"),
    Row("GET /v1/acl/token/{}", MANAGEMENT, "$token", shows="$token"),
    Row("GET /v1/acl/token/self", ANY_TOKEN),
    Row("GET /v1/acl/policies", MANAGEMENT, shows="shop-policy", is_filtered=True),
    Row("GET /v1/acl/policy/self", OWN_TOKEN),
    Row("GET /v1/acl/policy/{}", MANAGEMENT, "shop-policy", shows="shop-policy"),
    Row("GET /v1/acl/roles", MANAGEMENT, shows="$role", is_filtered=True),
    Row("GET /v1/acl/role/{}", MANAGEMENT, "$role", shows="$role"),
    Row("GET /v1/acl/role/name/{}", MANAGEMENT, "shop-role-$edition", shows="$role"),
    Row("PUT /v1/acl/bootstrap", OPEN, status=400, shows="already done"),
    *lacking("auth-method{}", "binding-rule{}", "login", "oidc/{}", "token/onetime{}"),
    Row("GET /.well-known/jwks.json", OPEN, shows="keys"),
    Row("GET /.well-known/openid-configuration", OPEN, status=404, shows="oidc_issuer"),
    Row("GET /v1/operator/snapshot/review", MANAGEMENT, status=409),
]

WRITES = [
    Row("PUT /v1/acl/token", MANAGEMENT, body=_TOKEN),
    Row(
        "PUT /v1/acl/token/{}", MANAGEMENT, "$token", body=_TOKEN | {"AccessorID": "$token", "Name": "other"}
    ),
    Row("DELETE /v1/acl/token/{}", MANAGEMENT, "$old_token"),
    Row("PUT /v1/acl/policy/{}", MANAGEMENT, "new-$edition", body={"Name": "new-$edition", "Rules": _RULES}),
    Row("DELETE /v1/acl/policy/{}", MANAGEMENT, "shop-old-policy"),
    Row("PUT /v1/acl/role", MANAGEMENT, body=_ROLE | {"Name": "new-$edition"}),
    Row("PUT /v1/acl/role/{}", MANAGEMENT, "$role", body=_ROLE | {"ID": "$role", "Name": "other-$edition"}),
    Row("DELETE /v1/acl/role/{}", MANAGEMENT, "$old_role"),
    Row("PUT /v1/acl/identity/client-introduction-token", "node:write", body={"TTL": "1h"}, shows="JWT"),
    Row("DELETE /v1/operator/keyring/key/{}", "operator:keyring-delete", "$key"),
    Row("PUT /v1/operator/keyring/rotate", "operator:keyring-rotate"),
    Row("PUT /v1/operator/snapshot", MANAGEMENT, body=b"no snapshot", status=400, shows="cannot be used"),
    Row("PUT /v1/operator/snapshot/confirm", MANAGEMENT, query="force=true", status=409),
]

# These mean the same to Nomad, with no scene but the one for jobs.
SHARED = [
    Row("GET /v1/vars", "variables:list", query=_SHOP, shows="shop/kept", is_filtered=True),
    Row("GET /v1/vars", "variables:list", query="namespace=*", shows="shop/kept", is_filtered=True),
    Row("GET /v1/var/{}", "variables:read", "shop/kept", _SHOP, shows="shop-secret"),
    Row("PUT /v1/var/{}", "variables:write", "shop/new", _SHOP, {"Items": {"edition": "$edition"}}),
    Row("DELETE /v1/var/{}", "variables:destroy", "shop/gone", _SHOP, status=204),
    Row("GET /v1/operator/keyring/keys", "operator:keyring-read", shows="KeyID"),
    Row("GET /v1/operator/snapshot", "operator:snapshot-save"),
]
