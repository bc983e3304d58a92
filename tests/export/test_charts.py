from xml.etree import ElementTree

from relnb.export import charts
from relnb.model.plan import Plan, TablePlan, Window
from tests.widgets.reports import HOSTILE, report_of, result


def labels(chart):
    """The texts of the chart as drawn, after Altair has checked it against Vega-Lite's schema."""
    chart.to_dict(validate=True)
    return [
        text.text for text in ElementTree.fromstring(charts.to_svg(chart)).iterfind(".//{*}text")
    ]


def plan_of(*calls):
    tables = tuple(
        TablePlan(name=name, rows=None, calls=count, seconds=0, whole_calls=count)
        for name, count in calls
    )
    return Plan(calls=0, rows=0, seconds=0, at_least=False, tables=tables)


def test_verdicts_are_counted_with_the_worst_first():
    report = report_of(result("a", "b"), result("a", "c"), result("a", "d", "contradicted"))
    assert labels(charts.verdict_chart(report))[:4] == ["Contradicted", "Confirmed", "1", "2"]


def test_a_report_without_relations_can_be_drawn():
    assert labels(charts.verdict_chart(report_of())) == ["Relations by verdict"]


def test_calls_add_up_over_partitions_and_names_stay_text():
    shown = labels(charts.calls_chart(plan_of((HOSTILE, 700), ("b", 900), (HOSTILE, 500))))
    assert shown[:4] == [HOSTILE, "b", "1,200", "900"]


def test_small_tables_share_one_bar():
    shown = labels(charts.calls_chart(plan_of(*((f"t{n}", n) for n in range(1, 21)))))
    assert (shown[0], shown[9], shown[19]) == ("t20", "11 other tables", "66")


def test_own_calls_stand_apart_from_those_of_others():
    known = Window(partition="north", seconds=60, limit=60, share=0.75, own=30, others=6)
    chart = charts.allowance_chart([known, Window(seconds=86400, limit=None, share=0.6)])
    rows = [row for layer in chart.to_dict()["datasets"].values() for row in layer]
    parts = {row["what"]: row["part"] for row in rows}
    assert parts == {"This analysis": 0.5, "Others": 0.1, "Share": 0.75, "Limit": 1}
    assert "north, 60 per minute" in labels(chart)


def test_a_long_read_is_drawn_in_minutes_up_to_the_expected_rows():
    shown = labels(charts.progress_chart([(0, 0), (600, 500)], 4000))
    assert {"Minutes", "4,000"} <= set(shown)
