"""Law 4: admission gives a pod the placement that `render` gives it."""

import copy
import json
import os
import random
from typing import NamedTuple

from podplace import load_policies, place
from podplace.kube.keys import PLACEMENT_FIELDS
from tests.support import generate, objects
from tests.support.api import ApiError
from tests.support.merging import satisfies
from tests.support.objects import PREFERRED, REQUIRED, pod_spec_of, template_of

CASES = int(os.environ.get("PODPLACE_CASES", 120))
SEED = int(os.environ.get("PODPLACE_SEED", 4))
_NODES = list(generate.every_node())
_TAINTS = [
    (key, value, effect)
    for key in (*generate.KEYS, generate.NOT_READY, generate.INFRA, "dedicated", "other")
    for value in ("", "platform", *generate.VALUES)
    for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")
]


class Case(NamedTuple):
    namespace: str
    policies: list
    workloads: list
    namespace_labels: dict | None = None


def generated_cases(cluster, count=CASES, workloads_each=4):
    """`count` pairs. The policies of each case cover only a namespace of its own."""
    rng = random.Random(SEED)
    for _ in range(count // workloads_each):
        namespace = cluster.new_namespace("law")
        policies = _only_for(namespace, generate.policies(rng, namespace))
        workloads = [generate.workload(rng, namespace=namespace) for _ in range(workloads_each)]
        yield Case(namespace, policies, workloads)


def cases_of_several_systems(cluster, count=CASES // 10):
    rng = random.Random(SEED)
    for _ in range(count):
        namespace = cluster.new_namespace("law")
        workload, policies = generate.case_of_several_systems(rng)
        workload["metadata"]["namespace"] = namespace
        yield Case(namespace, _only_for(namespace, policies), [workload])


def _only_for(namespace, policies):
    for policy in policies:
        policy["metadata"]["name"] += f".{namespace}"
        policy["spec"].setdefault("match", {})["namespaces"] = [namespace]
    return policies


def per_namespace_cases(cluster, count=CASES // 4):
    """As `generated_cases`, with a pool by the namespace's name or by a label that it may lack."""
    rng = random.Random(SEED)
    for number, case in enumerate(generated_cases(cluster, count)):
        labels = {"team": rng.choice(generate.VALUES)} if number % 3 else {}
        cluster.api.patch(objects.namespace(case.namespace), {"metadata": {"labels": labels}})
        first = case.policies[0]

        def with_pool(first=first, number=number):
            by_label = {"fromLabel": "team"} if number % 4 else {}
            pool = {"poolPerNamespace": {"key": rng.choice(generate.KEYS), **by_label}}
            own = {k: v for k, v in first["spec"].items() if rng.random() < 0.8 or k == "match"}
            return first | {"spec": own | pool}

        policy = generate.valid(with_pool)
        assert "poolPerNamespace" in policy["spec"]
        yield case._replace(policies=[policy, *case.policies[1:]], namespace_labels=labels)


def corpus_case(cluster, workloads):
    namespace = cluster.new_namespace("law")
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    policy = objects.policy(
        namespace,
        match={"namespaces": [namespace]},
        pool="dedicated=platform",
        presets=["linux"],
        avoidPools=["zone=a"],
        topologySpreadConstraints=[spread],
        overrides=[{"match": {"names": ["*webhook*"]}, "pool": "pool=b"}],
    )
    bare = []
    for obj in workloads:  # Without what needs other objects, such as service accounts.
        spec = {f: pod_spec_of(obj)[f] for f in PLACEMENT_FIELDS if pod_spec_of(obj).get(f)}
        labels = (template_of(obj).get("metadata") or {}).get("labels") or {"app": "any"}
        name = obj["metadata"].get("name", "unnamed")[:50].strip("-.")
        bare.append(objects.workload(obj["kind"], name, namespace, 1, labels, **spec))
    return Case(namespace, [policy], bare)


def as_admitted(obj):
    """What admission gets to see: the pod that the controller makes, or the DaemonSet."""
    kind, name = obj["kind"], obj["metadata"]["name"]
    if kind in ("Pod", "DaemonSet"):
        return obj
    pod = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(template_of(obj))}
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-5d9c7"
        pod["metadata"]["labels"]["pod-template-hash"] = "5d9c7"
    elif kind == "CronJob":
        kind, name = "Job", f"{name}-29001234"
    owner = {"apiVersion": obj["apiVersion"], "kind": kind, "name": name, "uid": "1"}
    pod["metadata"] |= {
        "generateName": f"{name}-",
        "ownerReferences": [owner | {"controller": True}],
    }
    return pod


def _stay(tolerations, key, value, effect):
    """False if the taint is not tolerated, or else the seconds of the first toleration."""
    for each in tolerations:
        if (
            each.get("key", "") in ("", key)
            and each.get("effect", "") in ("", effect)
            and (each.get("operator") == "Exists" or each.get("value", "") == value)
        ):
            return each.get("tolerationSeconds", "for ever")
    return False


def meaning(spec):
    affinity = spec.get("affinity", {})
    lists = {
        (part, strength): affinity.get(part, {}).get(strength, ())
        for part in ("nodeAffinity", "podAffinity", "podAntiAffinity")
        for strength in (REQUIRED, PREFERRED)
        if (part, strength) != ("nodeAffinity", REQUIRED)
    } | {"spread": spec.get("topologySpreadConstraints", ())}
    selector = spec.get("nodeSelector", {})
    outside = {k: v for k, v in selector.items() if k not in (*generate.KEYS, *_NODES[0][1])}
    return {
        "nodes": [satisfies(spec, name, labels | outside) for name, labels in _NODES],
        "other labels": outside,
        "taints": {taint: _stay(spec.get("tolerations", ()), *taint) for taint in _TAINTS},
        **{key: sorted(json.dumps(i, sort_keys=True) for i in v) for key, v in lists.items()},
    }


def _admit(api, obj, namespace):
    """The spec that the API server would store, or None if a policy refuses it."""
    try:
        return pod_spec_of(api.create(as_admitted(obj), namespace, dryRun="All"))
    except ApiError as error:
        assert error.status == 403 and "resulted in error" not in error.message, error
        return None


def assert_same_as_render(api, case, uncovered_namespace):
    """Returns how many workloads were changed, and how many refused."""
    policies = load_policies(*case.policies)
    changed = refused = 0
    for obj in case.workloads:
        rendered = place(obj, policies, namespace_labels=case.namespace_labels)
        admitted = _admit(api, obj, case.namespace)
        shown = json.dumps({"workload": obj, "policies": case.policies, "admitted": admitted})
        assert (admitted is None) == rendered.denied, shown
        changed, refused = changed + rendered.changed, refused + rendered.denied
        if admitted:
            expected = _admit(api, rendered.object, uncovered_namespace)
            assert meaning(admitted) == meaning(expected), shown
            again = _admit(api, rendered.object, case.namespace)
            assert again and meaning(again) == meaning(expected), shown
    return changed, refused
