import os
import random
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest

from relnb.errors import SettingError
from relnb.export.diagram import diagram_svg
from relnb.export.diagram_layout import Layout
from relnb.model.counts import Cardinality
from relnb.model.declarations import Target
from relnb.model.wording import VERDICTS
from tests.support import ROOT
from tests.widgets.reports import HOSTILE, report_of, result

SHOP = report_of(
    result("lines", "orders", "contradicted"),
    result("orders", "customers"),
    result("customers", "customers", column="parent_id"),
    lone=["notes"],
)


def drawn(report, what, **options):
    """The groups of the tables or relations, by name."""
    root = ElementTree.fromstring(diagram_svg(report, **options))
    return {group.get(f"data-{what}"): group for group in root.iterfind(f".//*[@data-{what}]")}


def texts(group):
    return [element.text for element in group.iterfind(".//{*}text")]


def line(group):
    return group.find("{*}path")


def test_every_table_and_relation_is_drawn():
    assert set(drawn(SHOP, "table")) == {"lines", "orders", "customers", "notes"}
    assert set(drawn(SHOP, "relation")) == {relation.id for relation in SHOP.relations}


def test_verdicts_differ_without_colour():
    groups = drawn(report_of(*(result("a", verdict, verdict) for verdict in VERDICTS)), "relation")
    marks = {texts(group)[0] for group in groups.values()}
    strokes = {
        (line(g).get("stroke-dasharray"), line(g).get("stroke-width")) for g in groups.values()
    }
    assert len(marks) == len(strokes) == len(VERDICTS)


@pytest.mark.parametrize(
    ("options", "listed"),
    [
        ({}, []),
        ({"keys": True}, ["id", "key", "customers_id"]),
        ({"columns": True}, ["id", "key", "customers_id", "note"]),
    ],
)
def test_keys_and_columns_are_listed_on_request(options, listed):
    assert texts(drawn(SHOP, "table", **options)["orders"])[2:] == listed


def test_focus_keeps_a_table_and_its_neighbours():
    assert set(drawn(SHOP, "table", focus="lines")) == {"lines", "orders"}
    assert set(drawn(SHOP, "table", focus="notes")) == {"notes"}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"focus": "order"}, "Did you mean 'orders'"), ({"orientation": "up"}, "LR, TB")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SettingError, match=message):
        diagram_svg(SHOP, **options)


@pytest.mark.parametrize(
    ("shape", "optional", "start", "end"),
    [
        ("one_to_many", False, "many", "one"),
        ("one_to_many", True, "many", "optional"),
        ("one_to_one", False, "one", "one"),
        ("many_to_many", False, "many", "many"),
    ],
)
def test_line_ends_show_the_cardinality(shape, optional, start, end):
    report = report_of(result("a", "b", cardinality=Cardinality(shape=shape, optional=optional)))
    (group,) = drawn(report, "relation").values()
    assert line(group).get("marker-start") == f"url(#relnb-confirmed-{start})"
    assert line(group).get("marker-end") == f"url(#relnb-confirmed-{end})"


def test_a_shared_line_shows_the_worst_verdict():
    report = report_of(result("a", "b", column="x"), result("a", "b", "contradicted", column="y"))
    assert [texts(group) for group in drawn(report, "relation").values()] == [["✕", "×2"]]


def test_each_further_target_gets_a_line():
    report = report_of(result("a", "b", also_in=(Target("c", ("id",)),)))
    assert diagram_svg(report).count("data-relation=") == 2


def test_a_large_diagram_counts_the_lines_into_a_hub_but_draws_failures():
    results = [result(f"t{n}", "users", "confirmed" if n else "contradicted") for n in range(200)]
    report = report_of(*results)
    assert list(drawn(report, "relation")) == [results[0].id]
    assert "199 lines not drawn" in texts(drawn(report, "table")["users"])[1]
    assert len(drawn(report, "relation", focus="users")) == 200


@pytest.mark.parametrize("name", [HOSTILE, '"><script>', "a&b", "顧客"])
def test_names_stay_text(name):
    table = drawn(report_of(result(name, "b", column=name)), "table", columns=True)[name]
    assert texts(table).count(name) == 2


def test_control_characters_and_an_empty_report_still_give_valid_xml():
    assert len(drawn(report_of(result("a\x00\x1b", "b\ud800")), "table")) == 2
    assert drawn(report_of(), "table") == {}


def test_another_process_draws_the_same():
    code = (
        "from relnb.export.diagram_layout import Layout;"
        "names = [f't{n}' for n in range(40)];"
        "edges = [(names[n * 7 % 40], names[n * n % 37]) for n in range(70)];"
        "print(Layout(dict.fromkeys(names, (90, 40)), edges).boxes)"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("orientation", ["LR", "TB", "RL", "BT"])
def test_boxes_never_overlap_and_lines_join_their_boxes(orientation):
    chance = random.Random(orientation)
    for _ in range(50):
        names = [f"t{n}" for n in range(chance.randint(1, 16))]
        sizes = {name: (chance.randint(60, 240), chance.randint(40, 200)) for name in names}
        edges = [tuple(chance.choices(names, k=2)) for _ in range(chance.randint(0, 25))]
        layout = Layout(sizes, edges, orientation)
        assert {name: box[2:] for name, box in layout.boxes.items()} == sizes
        for box in layout.boxes.values():
            assert 0 <= box.x <= layout.width - box.width
            assert 0 <= box.y <= layout.height - box.height
        for a, b in combinations(layout.boxes.values(), 2):
            apart_x = a.x + a.width <= b.x or b.x + b.width <= a.x
            assert apart_x or a.y + a.height <= b.y or b.y + b.height <= a.y
        for source, target in {edge for edge in edges if edge[0] != edge[1]}:
            numbers = list(map(int, re.findall(r"-?\d+", layout.route((source, target)).path)))
            assert touches(layout.boxes[source], *numbers[:2])
            assert touches(layout.boxes[target], *numbers[-2:])


@pytest.mark.parametrize("step", [lambda n: n // 4 + 1, lambda n: n * 7 % 500])
def test_a_long_chain_and_a_tangle_are_drawn_whole(step):
    edges = {(f"t{n // 4}", f"t{step(n)}") for n in range(2000)}
    assert len(drawn(report_of(*(result(*edge) for edge in edges)), "relation")) == len(edges)


def touches(box, x, y):
    return box.x - 1 <= x <= box.x + box.width + 1 and box.y - 1 <= y <= box.y + box.height + 1


@pytest.mark.parametrize(
    ("orientation", "axis", "sign"), [("LR", 0, 1), ("RL", 0, -1), ("TB", 1, 1), ("BT", 1, -1)]
)
def test_arrows_run_the_way_of_the_orientation(orientation, axis, sign):
    boxes = Layout({"a": (80, 40), "b": (80, 40)}, [("a", "b")], orientation).boxes
    assert sign * (boxes["b"][axis] - boxes["a"][axis]) > 0
