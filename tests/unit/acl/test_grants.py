from muster.acl.permissions import permissions_of
from muster.control.grants import anonymous_standing, grant_of_workload, standing_of_token, token_with
from muster.model.access import Workload
from muster.model.acl_policy import AclPolicy, Role
from muster.model.token import ANONYMOUS_ACCESSOR, Token, digest_of
from muster.state.changes import Changes
from muster.state.state import State

STAMPS = {"create_index": 1, "modify_index": 1}
TASK = Workload(namespace="shop", job_id="web", group="app", task="main")


def state_with(*records):
    state = State()
    state.apply(Changes(records), 1)
    return state


def policy(name, **fields):
    """It lets the key of its own name be read."""
    return AclPolicy(id=name, name=name, rules=f'key "{name}" {{ policy = "read" }}', **STAMPS, **fields)


def token(accessor_id="a", **fields):
    return Token(
        accessor_id=accessor_id, secret_digest=digest_of("secret"), create_time=0, **STAMPS, **fields
    )


def readable(grant, state):
    may = permissions_of(grant).consul
    return {each.name for each in state.acl_policies if may.allows("key", each.name, "read")}


def test_a_token_has_its_own_policies_and_its_roles_and_ignores_those_that_are_gone():
    held = token(policies=("own", "gone"), roles=("r", "gone"))
    role = Role(id="r", name="role", policies=("lent",), **STAMPS)
    state = state_with(held, role, *map(policy, ("own", "lent", "other", "anonymous")))
    assert readable(standing_of_token(state, held).grant, state) == {"own", "lent"}


def test_a_token_is_found_by_the_digest_of_its_secret_and_not_by_the_digest_as_a_secret():
    state = state_with(held := token())
    assert token_with(state, digest_of("secret")) is held
    assert token_with(state, digest_of(held.secret_digest)) is None


def test_the_anonymous_policy_and_the_anonymous_token_both_count():
    state = state_with(
        token(ANONYMOUS_ACCESSOR, policies=("dns",)), *map(policy, ("dns", "anonymous", "other"))
    )
    assert readable(anonymous_standing(state).grant, state) == {"dns", "anonymous"}


def test_a_workload_has_the_policies_that_are_bound_to_it():
    bindings = {
        "namespace": ("shop", "", "", ""),
        "job": ("shop", "web", "", ""),
        "group": ("shop", "web", "app", ""),
        "task": ("shop", "web", "app", "main"),
        "other-namespace": ("default", "web", "", ""),
        "other-job": ("shop", "web2", "", ""),
        "other-group": ("shop", "web", "db", ""),
        "other-task": ("shop", "web", "app", "proxy"),
    }
    bound = (
        policy(name, bound_to=Workload(**dict(zip(Workload.__struct_fields__, to, strict=True))))
        for name, to in bindings.items()
    )
    state = state_with(policy("anonymous"), *bound)
    assert readable(grant_of_workload(state, TASK, ""), state) == {"namespace", "job", "group", "task"}


def test_a_workload_reads_only_its_own_variables_whatever_its_job_is_named():
    may = permissions_of(grant_of_workload(State(), TASK, "*")).nomad
    own = ["nomad/jobs", "nomad/jobs/*", "nomad/jobs/*/app", "nomad/jobs/*/app/main"]
    others = ["nomad/jobs/web", "nomad/jobs/db/app", "nomad/jobs/*/app/main/more", "nomad"]
    assert [path for path in own + others if may.variable("shop", path, "read")] == own
    assert not may.variable("shop", own[0], "write")
    assert not may.variable("default", own[0], "read")
