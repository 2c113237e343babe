import random

from podplace.merge.record import own_template, with_record
from tests.support import generate
from tests.support.merging import merged
from tests.support.objects import expression, required, template_of, workload


def test_taking_out_what_was_recorded_gives_the_owners_template_back():
    rng = random.Random(6)
    for _ in range(500):
        agent = generate.workload(rng, "DaemonSet")
        outcome = merged(agent, *generate.policies(rng))
        assert own_template(with_record(template_of(agent), outcome)) == template_of(agent)


def test_what_the_owner_added_since_stays():
    own, added = expression("a", "Exists"), {"key": "mine", "operator": "Exists"}
    agent = workload("DaemonSet", affinity=required([own]))
    spec = {"pool": "p=1", "avoidPools": ["q=1"], "daemonSets": "Place"}
    template = with_record(template_of(agent), merged(agent, spec))
    template["spec"]["tolerations"].append(added)
    template["spec"]["nodeSelector"]["disk"] = "ssd"
    expected = template_of(agent)["spec"] | {
        "tolerations": [added],
        "nodeSelector": {"disk": "ssd"},
    }
    assert own_template(template)["spec"] == expected
