"""A stored policy's status, and which of its generations is in force.

An invalid edit can be stored while the webhook is down. It must not open a fence, so the last valid
generation stays in force. The status carries that generation's spec, so that every replica, a new
one too, draws the same conclusion from the object alone.
"""

from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from podplace.decoding import Model, doc
from podplace.policy.policy import Policy, read_policy, with_applied_nulls
from podplace.results import InputError, Object, Problem


class Condition(Model, frozen=True):
    """Ready is True when the latest generation is in force."""

    type: str
    status: Literal["True", "False", "Unknown"]
    reason: Annotated[str, doc("InForce or Invalid.")]
    message: str
    observed_generation: int
    last_transition_time: str


class PolicyStatus(Model, frozen=True):
    """What podplace has made of the policy."""

    observed_generation: Annotated[int | None, doc("The latest generation that was read.")] = None
    generation_in_force: Annotated[
        int | None, doc("The generation by which pods are admitted: the last valid one.")
    ] = None
    mode: Annotated[str | None, doc("The mode of the generation in force.")] = None
    spec_in_force: Annotated[str | None, doc("The spec of that generation, as JSON.")] = None
    conditions: tuple[Condition, ...] = ()


class StoredPolicy(Struct, frozen=True):
    """`policy` is the generation in force, if any. `problems` are those of the latest."""

    object: Object
    policy: Policy | None
    generation_in_force: int | None
    problems: tuple[Problem, ...] = ()


def read_stored_policy(obj: Object) -> StoredPolicy:
    try:
        policy = read_policy(with_applied_nulls(obj))
        return StoredPolicy(obj, policy, obj["metadata"].get("generation"))
    except InputError as error:
        problems = error.problems
    status = obj.get("status") or {}
    text, generation = status.get("specInForce"), status.get("generationInForce")
    if text and generation:
        header = {key: obj[key] for key in ("apiVersion", "kind", "metadata")}
        with suppress(InputError, msgspec.DecodeError, RecursionError):
            policy = read_policy({**header, "spec": msgspec.json.decode(text)})
            return StoredPolicy(obj, policy, generation, problems)
    return StoredPolicy(obj, None, None, problems)
