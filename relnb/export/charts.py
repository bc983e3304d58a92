"""The Altair charts of the report and the panels. They hold names and counts only."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast

import altair as alt
lazy import vl_convert

from relnb.export.diagram_style import (
    AMBER,
    BLUE,
    FONT,
    GREY,
    INK,
    LOOKS,
    PAPER,
    RED,
    limit_words,
    shortened,
)
from relnb.model.plan import Plan, Window
from relnb.model.report import Report
from relnb.model.wording import VERDICTS, counted

Chart = alt.Chart | alt.LayerChart

_MOST_BARS = 10
_FAINT = "#8884"
_WHOLE_NUMBERS = alt.Axis(format=",d", tickMinStep=1, tickCount=4)


def verdict_chart(report: Report) -> Chart:
    """The number of relations with each verdict."""
    counts = Counter(result.verdict for result in report.relations)
    rows = [
        {"name": words, "count": counts[verdict], "colour": LOOKS[verdict].colour}
        for verdict, words in VERDICTS.items()
        if counts[verdict]
    ]
    return _labelled_bars(rows, "Relations by verdict")


def calls_chart(plan: Plan) -> Chart:
    """The tables that will take the most calls."""
    calls = Counter[str]()
    for table in plan.tables:
        calls[table.name] += table.calls
    ranked = (+calls).most_common()
    if len(ranked) > _MOST_BARS:
        ranked, rest = ranked[: _MOST_BARS - 1], ranked[_MOST_BARS - 1 :]
        ranked.append((counted(len(rest), "other table"), sum(count for _, count in rest)))
    rows = [{"name": shortened(name), "count": count, "colour": BLUE} for name, count in ranked]
    return _labelled_bars(rows, "Where the calls will go")


def progress_chart(samples: Sequence[tuple[float, int]], expected_rows: int | None) -> Chart:
    """Rows read against seconds of reading, with the expected total where it is known."""
    unit, size = ("Minutes", 60) if samples and samples[-1][0] > 300 else ("Seconds", 1)
    area = _chart([{"time": round(at / size, 2), "rows": rows} for at, rows in samples])
    layers = [
        area.mark_area(color=BLUE, opacity=0.2, line={"color": BLUE}).encode(
            x=alt.X("time:Q", title=unit, axis=alt.Axis(tickCount=5, grid=False)),
            y=alt.Y("rows:Q", title=None, axis=_WHOLE_NUMBERS),
        )
    ]
    if expected_rows:
        total = _chart([{"rows": expected_rows}])
        layers.append(total.mark_rule(color=GREY, strokeDash=[4, 3]).encode(y="rows:Q"))
    return _styled(layers, "Rows read", height=140, width=470)


def allowance_chart(windows: Sequence[Window]) -> Chart:
    """The use of each known limit, by this analysis and by others, against the share."""
    colours = {"This analysis": BLUE, "Others": GREY, "Share": AMBER, "Limit": RED}
    use, bounds = [], []
    for window in windows:
        if limit := window.limit:
            name = ", ".join(filter(None, [window.partition, limit_words(limit, window.seconds)]))
            for who, calls in (("This analysis", window.own), ("Others", window.others)):
                use.append({"name": name, "what": who, "calls": calls, "part": calls / limit})
            bounds.append({"name": name, "what": "Share", "part": window.share})
            bounds.append({"name": name, "what": "Limit", "part": 1})
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    shared: dict[str, Any] = {
        "x": alt.X("part:Q", title=None, axis=alt.Axis(format="%", tickCount=4)),
        "y": alt.Y("name:N", title=None, sort=None),
        "color": alt.Color("what:N", title=None, scale=scale),
    }
    bars = _chart(use).mark_bar(size=14).encode(tooltip=["what:N", "calls:Q"], **shared)
    ticks = _chart(bounds).mark_tick(thickness=2, size=22, opacity=1).encode(**shared)
    return _styled([bars, ticks], "Use of the allowance", height=alt.Step(30))


def to_svg(chart: Chart) -> str:
    """Draw a chart without a browser. The first call takes about a second."""
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False))


def _chart(rows: Sequence[Mapping[str, object]]) -> alt.Chart:
    return alt.Chart({"values": rows})


def _labelled_bars(rows: Sequence[Mapping[str, object]], title: str) -> Chart:
    base = _chart(rows).encode(
        x=alt.X("count:Q", axis=None, stack=None), y=alt.Y("name:N", title=None, sort=None)
    )
    bars = base.mark_bar(size=14, cornerRadius=2).encode(color=alt.Color("colour:N", scale=None))
    labels = base.mark_text(align="left", dx=5, color=INK).encode(
        text=alt.Text("count:Q", format=",d")
    )
    return _styled([bars, labels], title, height=alt.Step(22))


def _styled(
    layers: Sequence[alt.Chart], title: str, height: int | alt.Step, width: int = 360
) -> Chart:
    text = {"labelColor": INK, "labelFontSize": 11, "labelLimit": 240}
    config = {
        "background": PAPER,
        "font": FONT,
        "padding": 13,
        "view": {"stroke": None},
        "title": {"anchor": "start", "color": INK, "fontSize": 13, "fontWeight": 600, "offset": 8},
        "axis": {"domain": False, "ticks": False, "gridColor": _FAINT, "labelPadding": 6, **text},
        "axisX": {"titleFontWeight": "normal"},
        "legend": {"orient": "bottom", "symbolType": "square", **text},
    }
    chart = alt.LayerChart(layer=layers, title=title, width=width, height=height, config=config)
    return cast(Chart, chart)
