"""Random, valid pairs of policies and pods, over so few keys that they often collide.

Every function takes a `random.Random`: seed one, or make `Choices` of bytes that Hypothesis draws.
"""

import itertools
import random

from podplace.policy.policy import read_policy
from podplace.results import InputError
from tests.support import objects
from tests.support.objects import PREFERRED, REQUIRED, expression

KEYS = ("pool", "zone", "example.com/size")
VALUES = ("a", "b", "2")
OS = "kubernetes.io/os"
INFRA = "node-role.kubernetes.io/infra"
NOT_READY = "node.kubernetes.io/not-ready"
NAMES = ("web", "webhook", "db")


class Choices(random.Random):
    """Each choice takes one byte, and zero makes the simplest: the first item, or no field.

    So Hypothesis can shrink a failure, as with its own `st.randoms()`, which is ten times slower.
    """

    def __init__(self, data):
        self._rest = iter(data)

    def random(self):
        return (255 - next(self._rest, 0)) / 256

    def getrandbits(self, count):
        return next(self._rest, 0) % (1 << count)


def some(rng, make, most=2, least=0):
    return [make(rng) for _ in range(rng.randint(least, most))]


def sometimes(rng, chance, **makers):
    """Each field, with that chance."""
    return {field: make() for field, make in makers.items() if rng.random() < chance}


def pick(rng, choices, most=2):
    return rng.sample(choices, rng.randint(1, most))


def labels(rng):
    return {key: rng.choice(VALUES) for key in pick(rng, KEYS)}


def node_expression(rng):
    operator = rng.choice(
        ("In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    )
    if operator in ("Gt", "Lt"):
        return expression(KEYS[2], operator, rng.choice(("1", "3")))
    values = pick(rng, VALUES) if operator.endswith("In") else ()
    return expression(rng.choice(KEYS), operator, *values)


def node_term(rng):
    term = {"matchExpressions": some(rng, node_expression, least=1)}
    if rng.random() < 0.06:
        operator = rng.choice(("In", "NotIn"))
        term["matchFields"] = [expression("metadata.name", operator, rng.choice(("n1", "n2")))]
    return term


def toleration(rng):
    key = rng.choice(("pool", "pool", "zone", NOT_READY, NOT_READY, ""))
    result = {"key": key} if key else {}
    if key in ("", NOT_READY) or rng.random() < 0.4:
        result["operator"] = "Exists"
    else:
        result |= {"value": rng.choice(VALUES), **sometimes(rng, 0.5, operator=lambda: "Equal")}
    if effect := rng.choice(("", "NoSchedule", "NoExecute", "NoExecute")):
        result["effect"] = effect
    if effect == "NoExecute" and rng.random() < 0.6:
        result["tolerationSeconds"] = rng.choice((30, 300))
    return result


def pod_term(rng):
    selector = {"matchLabels": {"app": rng.choice(NAMES)}}
    return {"topologyKey": rng.choice(KEYS[:2]), "labelSelector": selector}


def pod_affinity(rng):
    if rng.random() < 0.5:
        return {REQUIRED: [pod_term(rng)]}
    return {PREFERRED: [{"weight": rng.choice((1, 100)), "podAffinityTerm": pod_term(rng)}]}


def affinity(rng):
    node_affinity = {}
    if rng.random() < 0.8:
        node_affinity[REQUIRED] = {"nodeSelectorTerms": some(rng, node_term, 3, least=1)}
    if not node_affinity or rng.random() < 0.2:
        preference = {"matchExpressions": [expression("pool", "In", rng.choice(VALUES))]}
        node_affinity[PREFERRED] = [{"weight": 100, "preference": preference}]
    pods = {"podAffinity": lambda: pod_affinity(rng), "podAntiAffinity": lambda: pod_affinity(rng)}
    return {"nodeAffinity": node_affinity, **sometimes(rng, 0.15, **pods)}


def spread(rng, selector_chance):
    return [
        {
            "maxSkew": rng.choice((1, 2)),
            "topologyKey": key,
            "whenUnsatisfiable": rng.choice(("DoNotSchedule", "DoNotSchedule", "ScheduleAnyway")),
            **sometimes(rng, selector_chance, labelSelector=lambda: {"matchLabels": {"a": "b"}}),
            **sometimes(rng, 0.15, nodeTaintsPolicy=lambda: rng.choice(("Honor", "Ignore"))),
        }
        for key in pick(rng, KEYS[:2])
    ]


def pod_placement(rng, special=True):
    """Fields of a pod's spec. `special` also gives pinned pods, other OSes and empty terms."""
    spec = sometimes(
        rng,
        0.45,
        nodeSelector=lambda: labels(rng),
        tolerations=lambda: some(rng, toleration, 3, least=1),
        affinity=lambda: affinity(rng),
    ) | sometimes(rng, 0.2, topologySpreadConstraints=lambda: spread(rng, 1))
    terms = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    if not special:
        for term in terms.get("nodeSelectorTerms", ()):
            term.pop("matchFields", None)
        return spec
    if terms and rng.random() < 0.1:
        terms["nodeSelectorTerms"].append({})
    if rng.random() < 0.15:
        pairs = ((OS, "windows"), (OS, "linux"), ("kubernetes.io/hostname", "n1"))
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | dict([rng.choice(pairs)])
    return spec | sometimes(rng, 0.04, nodeName=lambda: "n1", os=lambda: {"name": "windows"})


def workload(rng, kind=None, namespace="shop", special=True):
    kinds = [each for each in objects.WORKLOAD_KINDS if special or each != "DaemonSet"]
    name = rng.choice(NAMES)
    pod_labels = {"app": name, **sometimes(rng, 0.3, tier=lambda: "front", version=lambda: "1")}
    if special and rng.random() < 0.04:
        pod_labels["podplace.dev/skip"] = "true"
    placement = pod_placement(rng, special)
    return objects.workload(kind or rng.choice(kinds), name, namespace, 1, pod_labels, **placement)


def _pool(rng):
    return f"{rng.choice(KEYS[:2])}={rng.choice(VALUES)}"


def settings(rng, removes=True):
    presets = ("linux", "linux", "infra", "control-plane", "worker")
    result = sometimes(
        rng,
        0.35,
        pool=lambda: _pool(rng),
        tolerations=lambda: some(rng, toleration, least=1),
        affinity=lambda: affinity(rng),
    ) | sometimes(
        rng,
        0.15,
        nodeSelector=lambda: rng.choice((labels(rng), labels(rng), {OS: "windows"})),
        avoidPools=lambda: some(rng, _pool, least=1),
        requiredNodeLabels=lambda: {key: pick(rng, VALUES) for key in pick(rng, KEYS)},
        preferredNodeLabels=lambda: labels(rng),
        presets=lambda: pick(rng, presets),
        topologySpreadConstraints=lambda: spread(rng, 0.3),
    )
    if removes and rng.random() < 0.2:
        result["remove"] = {"nodeLabels": pick(rng, (*KEYS, OS)), "tolerations": pick(rng, KEYS, 1)}
    return result


def match(rng):
    return rng.choice(
        (
            {"names": [rng.choice(("web*", "db", "webhook"))]},
            {"kinds": pick(rng, objects.WORKLOAD_KINDS, 4)},
            {"podSelector": {"matchLabels": {"tier": "front"}}},
        )
    )


def _policy_spec(rng, fences):
    if fences and rng.random() < 0.2:
        return (
            settings(rng)
            | {"mode": "Enforce", "onConflict": rng.choice(("Deny", "Override"))}
            | sometimes(rng, 0.5, allowedTolerations=lambda: some(rng, toleration, 3))
        )
    return (
        settings(rng)
        | sometimes(
            rng,
            0.6,
            onConflict=lambda: rng.choice(("Keep", "Override", "Override", "Deny")),
            daemonSets=lambda: rng.choice(("Tolerate", "Place", "Skip")),
        )
        | sometimes(
            rng,
            0.2,
            priority=lambda: rng.randint(-1, 1),
            match=lambda: match(rng),
            exclude=lambda: [match(rng)],
            overrides=lambda: some(rng, lambda _: {"match": match(rng), **settings(rng)}, least=1),
        )
        | sometimes(rng, 0.05, mode=lambda: "Warn")
    )


def valid(make):
    """The first of `make`'s policies whose requirements do not contradict each other."""
    for _ in range(20):
        candidate = make()
        try:
            read_policy(candidate)
        except InputError:
            continue
        return candidate
    return {**candidate, "spec": {}}


def policies(rng, namespace="shop", most=3):
    """Policy resources; the namespaced ones are in `namespace`."""

    def make(name):
        own = namespace if rng.random() < 0.25 else None
        return objects.policy(name, own, **_policy_spec(rng, fences=not own))

    return [valid(lambda n=n: make(f"p{n}")) for n in range(rng.randint(1, most))]


def any_case(rng):
    return workload(rng), policies(rng)


def case_of_several_systems(rng):
    """A Windows workload, a policy for Linux, and one that overrides with terms on the OS."""

    def term(rng):
        system = expression(OS, rng.choice(("In", "In", "NotIn")), rng.choice(("linux", "windows")))
        return rng.choice(([system], [system, node_expression(rng)], [node_expression(rng)]))

    def overriding():
        terms = objects.required(*some(rng, term, 3, least=1))
        return objects.policy("p1", affinity=terms, pool=_pool(rng), onConflict="Override")

    obj = workload(rng, special=False)
    spec = objects.pod_spec_of(obj)
    spec["nodeSelector"] = spec.get("nodeSelector", {}) | {OS: "windows"}
    linux = objects.policy("p0", presets=["linux"], pool=_pool(rng), priority=rng.randint(-1, 1))
    return obj, [linux, valid(overriding)]


def every_node():
    """(name, labels) for each node that generated requirements can tell apart."""
    roles = ({}, {INFRA: ""}, {"node-role.kubernetes.io/master": ""})
    values = [(None, *VALUES), (None, *VALUES), (None, *VALUES, "0", "02", "4")]
    for name, role, system, *chosen in itertools.product(
        ("n1", "n2", "n3"), roles, ("linux", "windows"), *values
    ):
        own = {key: value for key, value in zip(KEYS, chosen, strict=True) if value}
        yield name, {"kubernetes.io/hostname": name, OS: system, **role, **own}
