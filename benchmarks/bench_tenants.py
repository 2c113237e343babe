"""One namespace's latency while another creates pods under the costliest policies allowed.

On a real API server, with one replica. The other tenant has two clients, and gives each pod a
placement of its own, so no answer is reused. Spells with and without it take turns.
"""

import contextlib
import json
import multiprocessing
import ssl
import statistics
import tempfile
import time
from http.client import HTTPSConnection

from benchmarks.serve.processes import peak_bytes
from podplace.install.deployment import InstallOptions
from podplace.policy import limits
from tests.support.control_plane import ControlPlane
from tests.support.installed import Installed
from tests.support.objects import pod, policy
from tests.support.webhook import review

ROUNDS = 5
PODS_IN_A_SPELL = 200
CLIENTS = 2

# How many policies share the namespace's room, and a spec with these distinct names in it.
COSTLY = {
    "tolerations": (2, lambda names: {"tolerations": [{"key": name} for name in names]}),
    "node labels": (2, lambda names: {"nodeSelector": dict.fromkeys(names, "")}),
    "overrides": (
        2,
        lambda names: {"overrides": [{"match": {"names": [f"*{n}*"]}} for n in names]},
    ),
    "policies": (
        limits.MAX_NAMESPACE_POLICIES,
        lambda names: {"mode": "Warn", "preferredNodeLabels": dict.fromkeys(names, "a")},
    ),
}


def largest_policies(namespace, count, spec_with):
    for number in range(count):
        names = [f"k{number}x{n}" for n in range(10_000)]
        while limits.size_of(spec_with(names)) > limits.MAX_NAMESPACE_BYTES // count:
            del names[-1 - len(names) // 100 :]
        yield policy(f"p{number}", namespace, **spec_with(names))


def new_pod(**options):
    return pod(nodeSelector={"serial": f"{time.monotonic_ns()}"}, **options)


def create_pods(api, namespace, is_on, is_idle, created):
    api = type(api)(api.port, api.ca_file, api.token)
    while is_on.wait():
        is_idle.clear()
        while is_on.is_set():
            api.create(new_pod(), namespace, dryRun="All")
            created.value += 1
        is_idle.set()


class Tenant:
    """Its clients are processes, so that they do not hold up the one that is timed."""

    def __init__(self, api, namespace):
        self._is_on = multiprocessing.Event()
        self._idle = [multiprocessing.Event() for _ in range(CLIENTS)]
        self.created = multiprocessing.Value("i", 0)
        self._clients = [
            multiprocessing.Process(
                target=create_pods, args=(api, namespace, self._is_on, idle, self.created)
            )
            for idle in self._idle
        ]
        for client in self._clients:
            client.start()

    @contextlib.contextmanager
    def creating(self):
        self._is_on.set()
        time.sleep(0.2)
        yield
        self._is_on.clear()
        assert all(idle.wait(60) for idle in self._idle), "a client of the tenant has failed"

    def close(self):
        for client in self._clients:
            client.kill()


def spell(installed, namespace):
    """The p99 in seconds of a pod's creation, and of a review that is sent to the server itself."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    created, reviewed = [], []
    with contextlib.closing(
        HTTPSConnection("127.0.0.1", installed.port, context=context)
    ) as server:
        server.connect()
        for _ in range(PODS_IN_A_SPELL):
            body = json.dumps(review(new_pod(namespace=namespace))).encode()
            start = time.perf_counter()
            admitted = installed.api.create(new_pod(), namespace, dryRun="All")
            between = time.perf_counter()
            server.request("POST", "/mutate", body)
            answer = server.getresponse().read()
            created.append(between - start)
            reviewed.append(time.perf_counter() - between)
            assert "pool" in admitted["spec"]["nodeSelector"] and b'"patch"' in answer
    return [statistics.quantiles(times, n=100)[-1] for times in (created, reviewed)]


def measure(installed, quiet, costly, title):
    with contextlib.closing(Tenant(installed.api, costly)) as tenant:
        pairs = []
        for _ in range(ROUNDS):
            alone = spell(installed, quiet)
            with tenant.creating():
                pairs.append((spell(installed, quiet), alone))
    line = f"{title:<14}"
    for index in range(2):
        beside, alone = ([pair[side][index] for pair in pairs] for side in range(2))
        ratio = statistics.median(a / b for a, b in zip(beside, alone, strict=True))
        line += f"{statistics.median(beside) * 1000:>9.1f} /{statistics.median(alone) * 1000:>6.1f}"
        line += f"{ratio:>6.1f}x"
    memory = peak_bytes(installed.replica.process.pid) / 2**20
    print(f"{line}{memory:>8.0f} MiB{tenant.created.value:>12,}", flush=True)


def main():
    print(f"the memory limit is {InstallOptions().resources['limits']['memory']}")
    print("costliest in        creation p99 in ms        review p99 in ms        peak    its pods")
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(folder, controllers=False, scheduler=False) as cluster,
        Installed(cluster) as installed,
    ):
        quiet, costly = cluster.new_namespace(), cluster.new_namespace()
        for title, (count, spec_with) in {"nothing": (0, None), **COSTLY}.items():
            installed.only(policy("all", pool="pool=a"))
            installed.apply(*largest_policies(costly, count, spec_with))
            measure(installed, quiet, costly, title)


if __name__ == "__main__":
    main()
