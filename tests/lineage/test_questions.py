import json
from xml.etree import ElementTree

import pytest

from relnb import SettingError, trace_lineage
from relnb.cli import main
from relnb.export.lineage_graph import MOST_TABLES, lineage_graph
from tests.lineage.support import SHOP_SQL, written


def test_upstream_and_downstream_by_kind():
    lineage = trace_lineage(SHOP_SQL)
    assert lineage.upstream("Revenue.Total", "fdd")["source"].to_list() == [
        "invoice_lines.quantity",
        "priced.amount",
        "products.list_price",
    ]
    assert written(lineage.downstream("invoices.currency").rows()) == {
        "invoices.currency>revenue.total:fddi"
    }
    assert lineage.downstream("customers")["target"].to_list() == ["segments.segment"]
    with pytest.raises(SettingError, match=r"Did you mean 'revenue\.total'"):
        lineage.upstream("revenue.totl")
    with pytest.raises(SettingError, match="fddi"):
        lineage.upstream("revenue.total", "direct")


def test_questions_pass_through_stars_and_mark_what_is_ambiguous():
    lineage = trace_lineage(
        """create view b as select * exclude (y) from a; create view c as select x from b, u""",
        "duckdb",
    )
    assert lineage.downstream("a.x").rows() == [
        ("a.x", "b.x", "fdd", False),
        ("a.x", "c.x", "fdd", True),
    ]
    assert lineage.downstream("a.y").is_empty()
    assert lineage.upstream("c.x")["source", "ambiguous"].rows() == [
        ("a.x", True),
        ("b.x", True),
        ("u.x", True),
    ]
    assert lineage.edges.filter("ambiguous")["target"].to_list() == ["c.x"]
    assert "1 ambiguous column" in lineage.summary


def test_a_step_never_shares_a_name_with_a_table_or_another_step():
    sql = "with t as (select a from t) select a from t;" * 2
    assert written(trace_lineage(sql).edges.rows()) == {
        *("t.a>t#2.a", "t#2.a>result.a", "t.a>t#3.a", "t#3.a>result.a")
    }


def test_openlineage_joins_the_steps_inside_a_statement():
    outputs = {output["name"]: output for output in trace_lineage(SHOP_SQL).to_openlineage("wh")}
    assert list(outputs) == ["priced", "revenue", "segments"]
    inputs = outputs["revenue"]["facets"]["columnLineage"]["fields"]["total"]["inputFields"]
    ways = {(i["namespace"], i["name"], i["field"]): i["transformations"] for i in inputs}
    assert ways["wh", "priced", "amount"] == [{"type": "DIRECT", "description": "fdd"}]
    assert ways["wh", "invoices", "currency"][0]["subtype"] == "CONDITIONAL"


def test_names_stay_text_in_xml_and_svg():
    lineage = trace_lineage('select "<b>&\x01" from "<script>"')
    assert ElementTree.fromstring(lineage.export("xml"))[0][1].get("source_name") == "<script>.<b>&"
    assert "<script>" in ElementTree.fromstring(lineage_graph(lineage).svg).itertext()


def test_a_large_graph_says_what_it_leaves_out_and_draws_what_is_followed():
    lineage = trace_lineage("".join(f"insert into t{n} select a from s{n};" for n in range(90)))
    assert (
        lineage_graph(lineage).note == f"Only the first {MOST_TABLES // 2} of 90 lines are drawn."
    )
    followed = lineage_graph(lineage, focus="t89.a")
    assert (followed.note, followed.svg.count('class="line"')) == ("", 1)
    assert "s89.a" in followed.svg


def test_the_command(tmp_path, capsys):
    path = tmp_path / "shop.sql"
    path.write_text(SHOP_SQL)
    assert main(["lineage", str(path), "--upstream", "segments.segment"]) == 0
    assert capsys.readouterr().out == "segments.segment\n  <- fdd  customers.segment\n"
    path.write_text(SHOP_SQL + "select from from")
    assert main(["lineage", str(tmp_path), "--format", "json"]) == 3
    out, err = capsys.readouterr()
    assert json.loads(out) == trace_lineage(tmp_path).to_dict()
    assert "shop.sql, line 14: the statement cannot be parsed" in err
    assert main(["lineage", str(tmp_path / "missing")]) == 2
