"""Policies in every style of match, and 8 kB reviews of the pods that they cover."""

import base64
import json

import jsonpatch

from tests.support import objects
from tests.support.objects import expression
from tests.support.webhook import review

SERIAL = "@SERIAL@"
"""wrk puts another number here in each request."""
TEAMS = 200
_FIXED_SERIAL = "7d9c5b6f"


def namespace_of(team):
    return f"team-{team}-prod"


def policies(count):
    """One for every pod, and then one for each team."""
    everywhere = objects.policy("all", presets=["linux"], avoidPools=["dedicated=gpu"])
    return [everywhere, *map(_team_policy, range(count - 1))]


def fences(count):
    """Each team is fenced into its pool, and may have one toleration of its own."""
    return [
        objects.policy(
            f"team-{number}",
            match={"namespaces": [namespace_of(number)]},
            mode="Enforce",
            pool=f"dedicated=pool-{number % 7}",
            presets=["linux"],
            avoidPools=["example.com/accelerator=gpu"],
            allowedTolerations=[{"key": "example.com/spot", "operator": "Exists"}],
        )
        for number in range(count)
    ]


def _team_policy(number):
    name, namespace, app = f"team-{number}", namespace_of(number), f"app-{number}-web"
    pool = {"pool": f"dedicated=pool-{number % 7}"}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    styles = (
        {"match": {"namespaces": [namespace]}},
        {"match": {"namespaces": [f"team-{number}-*"]}, "exclude": [{"kinds": ["Job"]}]},
        {"match": {"names": [app], "kinds": ["Deployment"]}},
        {"match": {"names": [f"*-{number}-web"]}, "topologySpreadConstraints": [spread]},
        {"match": {"podSelector": {"matchLabels": {"team": name}}}},
        {"match": {"namespaces": [namespace]}, "mode": "Enforce"},
        {
            "match": {"namespaces": [namespace]},
            "overrides": [{"match": {"names": ["db"]}, "pool": "dedicated=data"}],
        },
        {"namespace": namespace},
    )
    return objects.policy(name, **styles[number % len(styles)], **pool)


def one_pod():
    """The replicas of one ReplicaSet, which differ only in what the API server makes up."""
    return [_review(1, revision=_FIXED_SERIAL)]


def distinct_pods():
    """Each is the only pod of its ReplicaSet. Those of one team ask for the same placement."""
    return [_review(team) for team in range(TEAMS)]


def distinct_placements():
    """No two pods ask for the same placement, so each needs a merge of its own."""
    return [_review(team, nodeSelector={"example.com/batch": SERIAL}) for team in range(TEAMS)]


def with_serial(reviews):
    return [json.loads(each.replace(SERIAL, _FIXED_SERIAL)) for each in reviews]


def as_placed(reviews, webhook):
    """The reviews that /validate gets, once the API server has patched and named the pods."""
    placed = []
    for text, sent in zip(reviews, with_serial(reviews), strict=True):
        patch = json.loads(base64.b64decode(webhook.send("/mutate", sent)["patch"]))
        each = json.loads(text)
        pod = jsonpatch.apply_patch(each["request"]["object"], patch, in_place=True)
        name = each["request"]["name"] = pod["metadata"]["generateName"] + SERIAL
        pod["metadata"] |= {"name": name, "uid": SERIAL}
        placed.append(json.dumps(each, separators=(",", ":")))
    return placed


def _review(team, revision=SERIAL, **placement):
    app = f"app-{team}-web"
    labels = {"app": app, "team": f"team-{team}", "tier": "front", "pod-template-hash": revision}
    defaults = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
        | {"tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    if team % 2:
        architectures = expression("kubernetes.io/arch", "In", "amd64", "arm64")
        placement["affinity"] = objects.required([architectures])
    containers = [_container(name) for name in ("main", "proxy")]
    pod = objects.pod(labels=labels, containers=containers, tolerations=defaults, **placement)
    pod["spec"]["volumes"] = [{"name": f"kube-api-access-{SERIAL}", "projected": {}}]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-{revision}"}
    fields = {f'k:{{"name":"{c["name"]}"}}': _managed_fields(c) for c in containers}
    pod["metadata"] = {
        "generateName": f"{app}-{revision}-",
        "namespace": namespace_of(team),
        "labels": labels,
        "annotations": {"checksum/config": revision * 8, "prometheus.io/scrape": "true"},
        "ownerReferences": [{**owner, "uid": revision, "controller": True}],
        "managedFields": [{"manager": "kube-controller-manager", "fieldsV1": fields}],
    }
    user = "system:serviceaccount:kube-system:replicaset-controller"
    groups = ("system:serviceaccounts", "system:authenticated")
    uid = f"{SERIAL}-6393-11e8-b7cc-42010a800002"
    return json.dumps(review(pod, None, user, groups, uid=uid), separators=(",", ":"))


def _container(name):
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    resources = {"cpu": "500m", "memory": "512Mi"}
    return {
        "name": name,
        "image": f"example.com/shop/{name}:1.42.0",
        "args": [f"--option-{number}=value-{number}" for number in range(6)],
        "env": [{"name": f"SETTING_{n}", "value": f"a value for setting {n}"} for n in range(18)],
        "resources": {"requests": resources, "limits": resources},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True},
        "volumeMounts": [{"name": f"data-{n}", "mountPath": f"/data/{n}"} for n in range(4)],
    }


def _managed_fields(value):
    if isinstance(value, list) and isinstance(value[0], dict):
        return {f'k:{{"name":"{item["name"]}"}}': _managed_fields(item) for item in value}
    return (
        {f"f:{k}": _managed_fields(v) for k, v in value.items()} if isinstance(value, dict) else {}
    )
