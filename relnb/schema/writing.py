"""Write a schema in relnb's format or another tool's."""

from collections.abc import Mapping

from relnb.errors import ExportError, suggestion
from relnb.model.declarations import Schema, Table
from relnb.schema.ddl_writer import write_ddl
from relnb.schema.frictionless import write_package
from relnb.schema.mermaid import write_mermaid
from relnb.schema.outline import Outline
from relnb.schema.toml_writer import write_toml
lazy from relnb.schema.dbt_writer import write_dbt

SCHEMA_FORMATS = ("toml", "dbt", "frictionless", "sql", "mermaid")


def write_schema(schema: Schema, format: str, tables: Mapping[str, Table] | None = None) -> str:
    """Write `schema` in one of `SCHEMA_FORMATS`; the text names all that it cannot express.

    `tables` adds what the source knows: columns, types, and its own or found keys.
    """
    outline = Outline(schema, tables or {})
    match format:
        case "toml":
            return write_toml(outline)
        case "dbt":
            return write_dbt(outline)
        case "frictionless":
            return write_package(outline)
        case "sql":
            return write_ddl(outline)
        case "mermaid":
            return write_mermaid(outline)
    raise ExportError(
        f"There is no schema format {format!r}.{suggestion(format, SCHEMA_FORMATS)} "
        f"The formats are: {', '.join(SCHEMA_FORMATS)}."
    )
