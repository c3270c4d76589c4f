"""A tool is a model of its arguments, with a `run` method. Its docstring is its description.

The SDK's own decorators drop unknown arguments, which would turn `usr="dana"` or `confidance=0.2`
into a write that means something else. Here they are errors.
"""

from abc import abstractmethod
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_type_hints

import mcp_types
from pydantic import BaseModel, ConfigDict, ValidationError, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from crdt_memory import Invalid

from .arguments import read_arguments
from .results import Result
from .tool_context import ToolContext

_HOSTS_OWN = frozenset({"user", "user_id", "space", "tenant", "role"})
_PROBLEMS_SHOWN = 5

JsonValue = Annotated[
    Any,  # Some clients refuse an argument that has no type.
    WithJsonSchema(
        {
            "anyOf": [
                *({"type": kind} for kind in ("string", "number", "boolean", "object")),
                {"type": "array", "items": {}},
            ]
        }
    ),
]


class Tool(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    tool_name: ClassVar[str]
    writes: ClassVar[bool] = False
    withdraws: ClassVar[bool] = False  # Whether it can take something out of what others read.

    @abstractmethod
    def run(self, context: ToolContext) -> Result:
        """Do the work. It may block, and raises only `CrdtMemoryError`."""

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        given = read_arguments(arguments, _schema(cls))
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            unused = [name for name in cls.model_fields if name not in given]
            problems = " ".join(_problem(one, unused) for one in error.errors()[:_PROBLEMS_SHOWN])
            raise Invalid(
                f"{problems} Nothing was done.\n"
                f"hint: `{cls.tool_name}` takes {', '.join(cls.model_fields)}."
            ) from None

    @classmethod
    def listing(cls) -> mcp_types.Tool:
        result: type[Result] = get_type_hints(cls.run)["return"]
        return mcp_types.Tool(
            name=cls.tool_name,
            title=cls.tool_name.replace("_", " ").capitalize(),
            description=" ".join((cls.__doc__ or "").split()),
            input_schema=_schema(cls),
            output_schema=_schema(result),
            annotations=mcp_types.ToolAnnotations(
                read_only_hint=not cls.writes,
                destructive_hint=cls.withdraws,
                idempotent_hint=not cls.writes,
                open_world_hint=False,
            ),
        )


class _Plain(GenerateJsonSchema):
    """Schemas without titles and null branches, which cost tokens and which some clients refuse."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, []):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        full = super().model_schema(schema)
        return {key: value for key, value in full.items() if key not in ("title", "description")}


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Plain)
    schema.pop("additionalProperties", None)  # google-genai raises on `false`. `parse` enforces it.
    for field in schema["properties"].values():
        if "description" in field:
            field["description"] = " ".join(field["description"].split())
    return schema


def _problem(error: ErrorDetails, unused: list[str]) -> str:
    name = str(error["loc"][0])
    if error["type"] == "missing":
        return f"`{name}` is missing."
    if error["type"] != "extra_forbidden":
        return f"`{name}`: {error['msg']}, not {error['input']!r:.60}."
    if name in _HOSTS_OWN:
        return f"`{name}` is set by the host program, not by a call."
    guess = "".join(f" Did you mean `{near}`?" for near in get_close_matches(name, unused, 1))
    return f"There is no argument {name!r:.60}.{guess}"
