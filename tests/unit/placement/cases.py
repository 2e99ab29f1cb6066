"""Constraints with what Nomad makes of them. tests/compat/test_placement.py asks the real one."""

UNSET = "${meta.unset}"
NODE_CLASS = "big"
META = {"rack": "r1", "empty": "", "pattern": "^r[0-9]$", "broken": "(", "same": "r1", "disks": "ssd, hdd"}


def _each(left, operand, holding=(), failing=()):
    return [(left, operand, right, right in holding) for right in (*holding, *failing)]


def _less(holding, failing):
    return [(left, "<", right, (left, right) in holding) for left, right in (*holding, *failing)]


def _versions(left, holding=(), failing=()):
    return [*_each(left, "version", holding, failing), *_each(left, "semver", holding, failing)]


# Attribute, operator, value, and whether it holds on a node in dc1 with that class and meta.
CASES = [
    *(case for sign in ("=", "==", "is") for case in _each("${meta.rack}", sign, ["r1"], ["R1", UNSET])),
    *(case for sign in ("!=", "not") for case in _each("${meta.rack}", sign, ["r2", UNSET], ["r1"])),
    *_each("${meta.rack}", "=", ["${meta.same}"], ["${meta.empty}"]),
    *_each("r1", "=", ["r1", "${meta.rack}"], ["r2"]),
    *_each("${node.class}", "=", ["big"]),
    *_each("${node.pool}", "=", ["default"]),
    *_each("${node.datacenter}", "=", ["dc1"], ["dc*"]),
    *_each("x${node.datacenter}", "=", failing=["xdc1"]),
    *_each("${attr.kernel.name}", "=", ["linux"], ["windows"]),
    *_each(UNSET, "!=", ["a"], [UNSET]),
    *(
        case
        for operand in ("=", "<", "<=", ">", ">=", "regexp", "set_contains", "set_contains_any")
        for case in _each(UNSET, operand, failing=["a", UNSET])
    ),
    *_versions(UNSET, failing=[">= 0"]),
    *((left, "is_set", "", left != UNSET) for left in (UNSET, "${meta.empty}", "${node.class}")),
    *((left, "is_not_set", "", left == UNSET) for left in (UNSET, "${meta.empty}")),
    *_each("10", "<=", ["10", "10.0", "11"], ["9"]),
    *_each("10", ">=", ["10", "9"], ["11", "9a"]),
    *_each("10", ">", ["9", "9.5", "-11"], ["10", "010"]),
    *_less(
        [("9", "10"), ("9.5", "10"), ("9", "1e1"), ("-2", "-1"), ("+9", "10"), ("9", "1_0"), ("9", "0x1p4")],
        [("9", "0x10"), ("9 ", "10"), ("9", "10a"), ("1", "nan"), ("9", "1e999"), ("Inf", "+inf")],
    ),
    *_less(
        [("9007199254740992", "9007199254740993"), ("-inf", "-1"), (".9", "+1"), ("B", "a"), ("10", "٩")],
        [("99999999999999999998", "99999999999999999999"), ("b", "ab")],
    ),
    *_each("abc", "regexp", ["b", "(?i)ABC", "^a.c$", r"\pL{3}", ""], ["^b", "B"]),
    *_each("a\n", "regexp", failing=["a$"]),
    *_each("${meta.rack}", "regexp", ["${meta.pattern}"], ["${meta.broken}"]),
    *_each("a" * 60, "regexp", failing=["(a*)*b"]),
    *_each("${meta.disks}", "set_contains", ["hdd,ssd", " ssd"], ["ssd,tape", "ssd,", "ss"]),
    *_each("${meta.disks}", "set_contains_all", ["hdd, ssd"], ["ssd,tape"]),
    *_each("${meta.disks}", "set_contains_any", ["tape, ssd", "ssd,"], ["tape", "ss"]),
    *_versions(
        "1.2.3",
        ["1.2.3", "= v1.2.3", "1.2.3.0", "1.2.3+x", ">1.2", ">= 1.2, < 2", "> 1.0.0-rc1", "<= 01.10"],
        ["!= 1.2.3", "> 1.2.3", ">= 1.2, < 1.2.3", "1.2"],
    ),
    *_each(
        "1.2.3",
        "version",
        ["~> 1.2", "~> 1.2.0", "~> 1", "~> 0", "~> 1.0", ">= 1.0.0rc1"],
        ["~> 1.1.0", "~> 1.2.4", "~> 0.9", "~> 1.2.3-rc1", "~> 1.2.3.0"],
    ),
    *_versions("1.3.0-beta1", [">= 1.3.0-alpha", "!= 1.3.0", "1.3.0-beta1", "> 1.3.0-beta.2", "> 1.3.0-1"]),
    *_each("1.3.0-beta1", "semver", [">= 0.6.1", "< 1.3.0", ">= 1.2.0-alpha"], [">= 1.3.0"]),
    *_each("1.3.0-beta1", "version", ["~> 1.3.0-alpha"], [">= 0.6.1", "< 1.3.0", ">= 1.2.0-a", "~> 1.2"]),
    *(case for left in ("1", "v1.2.3", "1.2.3.4", "1.2.3+b") for case in _versions(left, [">= 1.0.0"])),
    *(case for left in (" 1.2.3", "abc", "1..2") for case in _versions(left, failing=[">= 0"])),
    *_each("5.15.0-91-generic", "semver", [">= 5.4"]),
    *_each("5.15.0-91-generic", "version", failing=[">= 5.4"]),
    *_versions("1.0.0-rc.10", ["> 1.0.0-rc.9", "> 1.0.0-rc"]),
    *_versions("1.0.0rc10", ["= 1.0.0-rc10"], ["> 1.0.0-rc9"]),
]


def _constraint(left, operand, right=""):
    return {"Constraints": [{"LTarget": left, "Operand": operand, "RTarget": right}]}


def _affinity(**fields):
    return {"Affinities": [{"LTarget": "${meta.a}", "Operand": "=", "RTarget": "a", "Weight": 50, **fields}]}


def _spread(*targets, **fields):
    shares = [{"Value": value, "Percent": percent} for value, percent in targets]
    return {"Spreads": [{"Attribute": "${meta.a}", "Weight": 50, "SpreadTarget": shares, **fields}]}


# A job's fields that both refuse, with a part of Muster's message.
REFUSED = [
    (_constraint("a", "regex", "a"), 'not "regex". Did you mean "regexp"?'),
    (_constraint("", "=", "a"), "constraint: attribute is missing"),
    (_constraint("a", "="), 'value is missing: the operator "=" needs one'),
    (_constraint("a", "is_set", "b"), 'value cannot go with the operator "is_set"'),
    (_constraint("a", "regexp", "("), '"(" is not a valid regular expression: missing )'),
    (_constraint("a", "regexp", "(?=a)"), "is not a valid regular expression"),
    (_constraint("a", "version", "^1.2"), '"^1.2" is not a valid range of versions'),
    (_constraint("a", "version", ">= 1,"), "is not a valid range of versions"),
    (_constraint("a", "version", "== 1"), "is not a valid range of versions"),
    (_constraint("a", "version", "${meta.a}"), "is not a valid range of versions"),
    (_constraint("a", "semver", ">= 1.0.0rc1"), "is not a valid range of versions"),
    (_constraint("a", "semver", "~> 1.2"), '"~>" goes only with the operator "version"'),
    (_constraint("${node.datacentre}", "=", "a"), 'Did you mean "${node.datacenter}"?'),
    (_constraint("${NOMAD_DC}", "=", "a"), "is no variable of a node"),
    (_constraint("${meta.rack", "=", "a"), "must be one whole variable"),
    (_constraint("", "distinct_property"), "attribute is missing"),
    (_constraint("${meta.a}", "distinct_property", "0"), "must be a count of 1 or more"),
    (_constraint("${meta.a}", "distinct_property", "two"), "must be a count of 1 or more"),
    (_affinity(Weight=0), "weight must be from -100 to 100 and not 0"),
    (_affinity(Weight=-101), "weight must be from -100 to 100"),
    (_affinity(Operand="is_set", RTarget=""), 'not "is_set"'),
    (_affinity(Operand="distinct_hosts"), 'not "distinct_hosts"'),
    (_affinity() | {"Type": "system"}, "affinity cannot be part of a system job"),
    (_spread() | {"Type": "system"}, "spread cannot be part of a system job"),
    (_spread(Weight=-1), "weight must be from 1 to 100, not -1"),
    (_spread(Attribute=""), "spread: attribute is missing"),
    (_spread(("a", 60), ("b", 60)), "must add up to at most 100, not 120"),
    (_spread(("a", 1), ("a", 1)), '"a" is defined 2 times'),
    (_spread(("a", 101)), 'target "a": percent must be from 0 to 100, not 101'),
]

# Nomad takes these, and then does something that nobody meant, or takes long over them.
REFUSED_ONLY_HERE = [
    (_constraint("a", "=", "${datacenter}"), 'value "${datacenter}" is no variable of a node'),
    (_constraint("", "distinct_hosts", "no"), 'must be true or false for distinct_hosts, not "no"'),
    (_constraint("a", "regexp", "a" * 1001), "must be at most 1,000 characters long"),
    (_affinity(LTarget="${node.name}"), "is no variable of a node"),
    (_spread(Attribute="${unique.hostname}"), "is no variable of a node"),
    (_spread(*((str(value), 0) for value in range(101))), "is given 101 times; the limit is 100"),
    ({"Affinities": _affinity()["Affinities"] * 65}, "has 65 affinities and spreads for one group"),
    (
        {"Constraints": [{"LTarget": f"${{meta.{key}}}", "Operand": "is_set"} for key in range(65)]},
        "has 65 different node variables",
    ),
    (
        {"Constraints": [{"LTarget": "a", "Operand": "regexp", "RTarget": str(key)} for key in range(65)]},
        "has 65 different regular expressions",
    ),
]
