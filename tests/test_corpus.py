import copy

from podplace.kube.keys import PLACEMENT_FIELDS
from tests.support.cli import podplace
from tests.support.corpus import is_builtin, objects_in, streams
from tests.support.objects import pod_spec_of

FLAGS = ("--pool=dedicated=platform", "--preset=linux", "-n", "default")
POD_MAKING_KINDS = {
    *("AWX", "AWXMeshIngress", "KnativeServing", "ClusterServiceVersion", "Issuer", "ScaledJob"),
    *("Alertmanager", "Prometheus", "ThanosRuler", "Cluster", "Pooler", "OpenSearchCluster"),
    *("AnalysisTemplate", "Experiment", "Rollout", "Workflow", "CronWorkflow", "WorkflowTemplate"),
    *("Kafka", "KafkaBridge", "KafkaConnect", "KafkaMirrorMaker2"),
    *("RayCluster", "RayJob", "RayService"),
    *("SparkApplication", "ScheduledSparkApplication", "SparkConnect"),
}


def without_placement(obj):
    obj = copy.deepcopy(obj)
    for field in PLACEMENT_FIELDS:
        pod_spec_of(obj).pop(field, None)
    return obj


def test_every_stream_is_placed_once_and_nothing_else_changes(corpus):
    assert len(streams(corpus)) >= 19
    for path, originals in streams(corpus).items():
        first = podplace("render", *FLAGS, path)
        assert first.exit_code == 0, first.stderr
        assert podplace("render", *FLAGS, stdin=first.stdout_bytes).stdout == first.stdout
        for before, after in zip(originals, objects_in(first.stdout), strict=True):
            if is_builtin(before):
                spec = pod_spec_of(after)
                assert spec["nodeSelector"]["kubernetes.io/os"] == "linux"
                assert ("dedicated" in spec["nodeSelector"]) == (before["kind"] != "DaemonSet")
                assert without_placement(after) == without_placement(before)
            elif before["kind"] not in POD_MAKING_KINDS:
                assert after == before
