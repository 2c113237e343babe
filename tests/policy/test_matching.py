import random

import pytest

from podplace.kinds.builtin import read_builtin
from podplace.policy.context import Context, SystemNamespaces
from podplace.policy.matcher import UnknownNamespaceError
from podplace.policy.policy import Rule
from podplace.policy.selection import choose_rule
from tests.support import generate
from tests.support.merging import as_policies
from tests.support.objects import pod, policy, workload


def covers(spec, obj, **context):
    return bool(as_policies(spec).select(read_builtin(obj), Context(**context)))


def owned(kind, name, **labels):
    obj = pod("generated", labels=labels)
    obj["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return obj


@pytest.mark.parametrize(
    ("obj", "kind", "name", "expected"),
    [
        (owned("ReplicaSet", "web-5d9", **{"pod-template-hash": "5d9"}), "Deployment", "web", True),
        (owned("ReplicaSet", "web-5d9"), "Deployment", "web", False),
        (owned("Job", "backup-29001234"), "CronJob", "backup", True),
        (owned("Job", "backup-29001234"), "Job", "backup-*", True),
        (owned("Job", "backup-2024"), "CronJob", "backup", False),
        (owned("Cluster", "db"), "Cluster", "db", True),
        (pod("lone"), "Pod", "lone", True),
    ],
)
def test_a_pod_goes_by_the_name_that_people_use(obj, kind, name, expected):
    assert covers({"match": {"kinds": [kind], "names": [name]}}, obj) == expected


def test_all_of_a_match_must_hold_and_any_exclusion_is_enough():
    spec = {
        "match": {"namespaces": ["team-*"], "podSelector": {"matchLabels": {"app": "web"}}},
        "exclude": [{"kinds": ["Job"]}, {"namespaces": ["team-x"]}],
    }
    assert covers(spec, workload("Deployment", "web", "team-a"))
    for other in (("Job", "web", "team-a"), ("Pod", "db", "team-a"), ("Pod", "web", "team-x")):
        assert not covers(spec, workload(*other))


def test_an_unknown_namespace_is_an_error_only_where_it_decides():
    by_label = {"match": {"namespaceSelector": {"matchLabels": {"a": "b"}}, "names": ["web"]}}
    with pytest.raises(UnknownNamespaceError, match="-n NAMESPACE"):
        covers({"match": {"namespaces": ["a"]}}, pod())
    with pytest.raises(UnknownNamespaceError, match="add that Namespace"):
        covers(by_label, pod("web", namespace="a"))
    assert not covers(by_label, pod("db", namespace="a"))
    assert covers(by_label, pod("web", namespace="a"), namespace_labels={"a": "b"})


@pytest.mark.parametrize(
    ("glob", "namespace", "expected"),
    [
        ("*", "kube-system", False),
        ("*", "openshift-dns", False),
        ("*", "cilium", False),
        ("kube-system", "kube-system", True),
        ("podplace-system", "podplace-system", False),
        ("*", "shop", True),
    ],
)
def test_system_namespaces_must_be_named_exactly(glob, namespace, expected):
    spec, system = {"match": {"namespaces": [glob]}}, SystemNamespaces(extra=("cilium",))
    assert covers(spec, pod(namespace=namespace), system=system) == expected


def test_the_index_finds_what_trying_each_policy_finds():
    rng = random.Random(1)
    scopes = ({}, {"namespaces": ["sh*"]}, {"namespaces": ["*op", "x"]}, {"namespaces": ["x"]})
    matches = (generate.match(rng) | rng.choice(scopes) for _ in range(60))
    policies = as_policies(*(policy(f"p{n}", match=match) for n, match in enumerate(matches)))
    for _ in range(200):
        subject = read_builtin(generate.workload(rng, namespace=rng.choice(("shop", "x"))))
        tried = (choose_rule(each, subject, Context()) for each in policies)
        assert list(policies.select(subject, Context())) == [r for r in tried if type(r) is Rule]
