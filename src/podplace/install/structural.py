"""A model's JSON Schema in the structural form that a CRD takes.

The API server drops unknown fields and nulls before any webhook sees them. A dropped typo in
`match` would widen a policy to every workload, and a dropped null would make an override inherit
what it clears. So every mapping here keeps unknown fields and every value may be null, and
podplace judges both.
"""

import re
from typing import Final

import msgspec

from podplace.decoding import Model
from podplace.results import Object, join_words

KEEP_UNKNOWN: Final = {"x-kubernetes-preserve-unknown-fields": True}

_LIMITS: Final = ("minimum", "maximum", "minItems", "maxItems", "required")
_LARGEST_BOUND: Final = 2**53  # The API server holds a bound as a float.


def structural_schema(model: type[Model]) -> Object:
    (schema,), definitions = msgspec.json.schema_components((model,))
    return _convert(schema, definitions)


def _convert(schema: Object, definitions: Object) -> Object:
    schema = _inline(schema, definitions)
    description = " ".join(schema.get("description", "").split())
    result: Object = {"description": description} if description else {}
    if "anyOf" in schema:  # A structural schema cannot say "text or a list".
        return {**result, "nullable": True, **KEEP_UNKNOWN}
    result |= {"type": schema.get("type", "string"), "nullable": True}
    for keyword in _LIMITS:
        limit = schema.get(keyword, [])
        if limit != [] and not (isinstance(limit, int) and abs(limit) > _LARGEST_BOUND):
            result[keyword] = limit
    if "enum" in schema:  # An enum refuses null, whatever `nullable` says. A pattern does not.
        choices = join_words(filter(None, schema["enum"]), "or")
        result["description"] = f"{description} Takes {choices}.".lstrip()
        result["pattern"] = f"^({'|'.join(map(re.escape, schema['enum']))})$"
    if "properties" in schema:
        fields = schema["properties"].items()
        result |= KEEP_UNKNOWN
        result["properties"] = {name: _convert(field, definitions) for name, field in fields}
    for keyword in ("items", "additionalProperties"):
        if schema.get(keyword):
            result[keyword] = _convert(schema[keyword], definitions)
    return result


def _inline(schema: Object, definitions: Object) -> Object:
    """With no reference and no "or null". A field's description wins over its type's."""
    own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
    if "$ref" in schema:
        return {**definitions[schema["$ref"].rpartition("/")[2]], **own}
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    return {**_inline(choices[0], definitions), **own} if len(choices) == 1 else schema
