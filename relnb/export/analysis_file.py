"""The analysis file: the JSON report, with what it takes to continue."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from relnb.atomic import replacing
from relnb.errors import AnalysisFileError
from relnb.model.choices import Choices, Proposals
from relnb.model.declarations import Relation, Schema, TableEntry
from relnb.model.report import REPORT_FORMAT, Report, Step

_LARGEST_FILE = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Continuation:
    """What a report lacks to be continued."""

    since: float | None = None
    choices: Choices = field(default_factory=Choices)
    proposals: Proposals | None = None
    schema_path: str | None = None
    schema_tables: dict[str, TableEntry] = field(default_factory=dict)
    schema_relations: tuple[Relation, ...] = ()
    schema_is_whole: bool = True
    journal: tuple[Step, ...] = ()

    def with_schema(self, schema: Schema) -> Continuation:
        """Keep the declarations. How to reach and load tables may hold secrets, and stays out."""
        tables = {
            name: replace(
                entry,
                endpoint={},
                definition={k: v for k, v in entry.definition.items() if k == "parts"},
            )
            for name, entry in schema.tables.items()
        }
        return replace(
            self,
            schema_path=None if schema.path is None else os.fspath(schema.path),
            schema_tables=tables,
            schema_relations=schema.relations,
            schema_is_whole=tables == schema.tables and not schema.connection,
        )


@dataclass(frozen=True)
class AnalysisFile:
    report: Report
    continuation: Continuation | None
    """Absent from a plain JSON report, which can be compared but not continued."""


class _Envelope(msgspec.Struct):
    format: int
    analysis: msgspec.Raw = msgspec.Raw(b"null")


def write_analysis_file(path: str | os.PathLike[str], report: Report, rest: Continuation) -> None:
    document: dict[str, Any] = vars(report) | {"analysis": rest}
    try:
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(document, enc_hook=str)))
    except OSError as error:
        raise AnalysisFileError(f"Cannot save {os.fspath(path)}: {error.strerror}.") from None


def read_analysis_file(path: str | os.PathLike[str]) -> AnalysisFile:
    name = os.fspath(path)
    try:
        if Path(path).stat().st_size > _LARGEST_FILE:
            raise AnalysisFileError(f"{name} is larger than 1 GiB, so it is no analysis file.")
        content = Path(path).read_bytes()
        data = content.decode(json.detect_encoding(content))
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format > REPORT_FORMAT:
            raise AnalysisFileError(
                f"{name} has format {envelope.format}, from a later version of relnb; "
                f"this one reads format {REPORT_FORMAT}. Upgrade relnb to open it."
            )
        report = msgspec.json.decode(data, type=Report)
        msgspec.convert(list(_moments(report)), list[datetime | None])
        return AnalysisFile(
            report, msgspec.json.decode(envelope.analysis, type=Continuation | None)
        )
    except OSError as error:
        raise AnalysisFileError(f"Cannot open {name}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise AnalysisFileError(f"{name} is damaged, or no analysis file: {error}.") from None


def _moments(report: Report) -> Iterator[str | None]:
    yield from (report.started_at, report.finished_at, report.resume_at)
    for table in report.tables:
        for read in (table, *table.partitions):
            yield from (read.first_page_at, read.last_page_at)
