"""An assertion for pytest and other test runners, whose failure message is the evidence."""

from typing import Any

from relnb.analysis import Analysis, check
from relnb.errors import SettingError

__all__ = ["assert_relations_hold"]


def assert_relations_hold(
    source: Any, schema: Any = None, *, strict: bool = False, **settings: Any
) -> Analysis:
    """Fail wherever `relnb check` would, and also where no relation could be tested.

    Args:
        source: Anything that `relnb.check` takes, or an `Analysis`, which is read if need be.
        schema: A path or a dict, as for `relnb.check`.
        strict: Let contradicted candidates fail too.
        settings: The settings of `relnb.check`.
    """
    __tracebackhide__ = True
    if not isinstance(source, Analysis):
        analysis = check(source, schema, **settings)
    elif schema is not None or settings:
        raise SettingError("An Analysis has its own schema and settings; pass them when making it.")
    else:
        analysis = source if source.report.status == "finished" else source.read()
    report = analysis.report
    if report.relations:
        judged = ("confirmed", "holds_candidate", "contradicted")
        tested = any(result.verdict in judged for result in report.relations)
    else:
        tested = any(t.key_verdict == "unique" and t.key_origin != "found" for t in report.tables)
    if report.exit_code(strict=strict) or not tested:
        raise AssertionError(analysis.export("text").rstrip())
    return analysis
