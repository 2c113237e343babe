import click

from podplace.cli.console import tell, write
from podplace.cli.options import namespace_option, paths_argument, read_inputs
from podplace.dialects.importer import import_policies
from podplace.documents import parse, to_yaml


@click.command("import")
@paths_argument
@namespace_option
def command(paths: tuple[str, ...], namespace: str | None) -> None:
    """Turn another tool's placement settings into a policy.

    It reads Assemblyline values, Helm values with placement at the top or under global,
    KnativeServing, KnativeEventing and AWX resources, and annotated Namespaces.

    \b
    Examples:
      podplace import values.yaml -n assemblyline > policy.yaml
      kubectl get namespaces -o yaml | podplace import > fences.yaml
    """
    documents = [document for source in read_inputs(paths) for document in parse(source)]
    policies, notes = import_policies(documents, namespace)
    write("---\n".join(map(to_yaml, policies)))
    tell(*(f"note: {note}" for note in notes))
