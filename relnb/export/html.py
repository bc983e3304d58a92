"""The report as HTML: a fragment for a notebook cell, and the same as one file.

An untrusted notebook drops style sheets, scripts and inline SVG. So styles are inline, images are
data URIs, and text takes its colour from the page, which suits a light and a dark theme.
"""

from functools import cache
from typing import Any

import jinja2

from relnb.export.diagram import diagram_svg
from relnb.export.diagram_style import LOOKS, picture_uri
from relnb.export.headline import Headline, Tone, headline, overview
from relnb.export.phrases import printable, web_link
from relnb.export.sections import Grid, evidence, groups, relations_grid, side_grids, tables_grid
from relnb.model.report import Report, Verdict
lazy from relnb.export import charts

_TONES: dict[Tone, Verdict] = {
    "bad": "contradicted",
    "warning": "not_testable",
    "neutral": "open",
    "good": "confirmed",
}
_CELL_LIMITS = {"items": 10, "rows": 60, "examples": 5}
_MOST_TABLES_DRAWN = 100
_LARGEST_DIAGRAM_IN_CELL = 150_000


def report_fragment(report: Report) -> str:
    """The static view for a notebook cell. It shows the worst of a large report."""
    content = _content(report, _CELL_LIMITS)
    if len(content["diagram"]) > _LARGEST_DIAGRAM_IN_CELL:
        content["diagram"] = ""
    return _fill("report.html", **content)


def report_page(report: Report) -> str:
    """The whole report as a file that needs nothing else."""
    return _fill("page.html", **_content(report, dict.fromkeys(_CELL_LIMITS)))


def grids_fragment(head: Headline, about: list[tuple[str, str]], grids: list[Grid]) -> str:
    """A headline over some tables, in the report's style."""
    return _fill("grids.html", head=head, overview=about, grids=grids, most=_CELL_LIMITS)


def _fill(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


def _content(report: Report, most: dict[str, Any]) -> dict[str, Any]:
    focus = _focus(report)
    return {
        "report": report,
        "head": headline(report),
        "marks": [LOOKS[result.verdict] for result in report.relations],
        "partial": any(r.filled and not r.counts_complete for r in report.relations),
        "overview": overview(report),
        "groups": groups(report),
        "relations": relations_grid(report.relations[: most["rows"]]),
        "tables": tables_grid(report.tables[: most["rows"]]),
        "side_grids": side_grids(report),
        "chart": _chart(report),
        "diagram": picture_uri(diagram_svg(report, focus=focus)) if report.relations else "",
        "focus": focus,
        "most": most,
    }


def _focus(report: Report) -> str | None:
    """Too many tables cannot be read in one picture, so the worst one stands for them."""
    crowded = max(len(report.tables), len(report.relations) // 2) > _MOST_TABLES_DRAWN
    return report.relations[0].table if crowded and report.relations else None


def _chart(report: Report) -> str | None:
    """The first chart costs a second or two, which a read that has yet to end cannot spare."""
    if report.status not in ("finished", "paused") or not report.relations:
        return None
    return picture_uri(charts.to_svg(charts.verdict_chart(report)))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relnb.export"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(evidence=evidence, web_link=web_link, looks=LOOKS, tones=_TONES)
    environment.filters["arrows"] = lambda text: text.replace(" -> ", " → ")
    return environment
