import json
import random
from datetime import date, timedelta
from itertools import product

import polars as pl
import pytest

import relnb
from relnb.discover import STRONG, head, sketch
from relnb.discover.data import discover_from_data
from relnb.errors import TableError
from relnb.model.declarations import Table
from relnb.model.page import Page
from tests.discover.invented import STYLES, invent
from tests.discover.scoring import DEVELOPMENT, listed_relations, score
from tests.support import shared


def check(schema=None, **tables):
    return relnb.check({name: pl.DataFrame(rows) for name, rows in tables.items()}, schema)


def verdicts(analysis):
    return {relation.id: relation.verdict for relation in analysis.report.relations}


def keys(analysis):
    return {table.name: table.key for table in analysis.report.tables}


def draw(values, rows):
    return random.Random(rows).choices(list(values), k=rows)


@pytest.mark.parametrize("style", STYLES)
def test_invented_databases_give_their_relations_and_no_other(style):
    frames, relations = invent(STYLES[style])
    assert verdicts(relnb.check(frames)).keys() == relations


@pytest.mark.parametrize(("name", "extra"), [*zip(DEVELOPMENT, (6, 0, 0, 1), strict=True)])
def test_public_data(name, extra):
    dataset = shared("datasets", name)
    result = score(relnb.check(dataset / "tables"), listed_relations(dataset))
    assert result.recall == 1
    assert result.found - result.right <= extra


def test_the_form_of_the_data_makes_no_difference(tmp_path):
    frames, relations = invent(STYLES["German"])
    for number, (name, frame) in enumerate(frames.items()):
        if number % 2:
            frame.write_csv(tmp_path / f"{name}.csv", separator=";", null_value="NULL")
        else:
            frame.cast({pl.Int64: pl.Float64}).write_parquet(tmp_path / f"{name}.parquet")
    assert verdicts(relnb.check(tmp_path)) == dict.fromkeys(relations, "holds_candidate")


def test_found_keys_are_marked_and_tested():
    analysis = check(
        people={"": [0, 1, 2], "email": ["a@x.org", "b@x.org", "c@x.org"], "id": [7, 8, 9]},
        lines={"order_no": [1, 1, 2, 2], "line": [1, 2, 1, 2], "amount": [5, 6, 7, 8]},
        log={"text": ["a", "a", "b"], "price": [1.5, 2.5, 3.5]},
    )
    tables = {table.name: table for table in analysis.report.tables}
    assert keys(analysis) == {"people": ("id",), "lines": ("order_no", "line"), "log": ()}
    assert (tables["people"].key_origin, tables["people"].key_verdict) == ("found", "unique")
    assert tables["people"].unique_columns == (("email",),)


def test_a_declared_key_and_relation_are_left_alone():
    stated = {"table": "a", "columns": ["b_id"], "ref_table": "b", "ref_columns": ["code"]}
    analysis = check(
        {"tables": {"b": {"key": ["code"]}}, "relations": [stated]},
        a={"b_id": [1, 2, 2]},
        b={"id": [1, 2], "code": [2, 1]},
    )
    assert verdicts(analysis) == {"a(b_id) -> b(code)": "confirmed"}
    assert keys(analysis)["b"] == ("code",)


@pytest.mark.parametrize(
    ("referring", "referenced"),
    [
        pytest.param([*range(1, 31), *range(900, 930)], range(1, 41), id="half orphaned"),
        pytest.param([0, 0, 0], range(1, 41), id="wholly orphaned"),
        pytest.param([1, 2, 3], [], id="no referenced row"),
        pytest.param([1, 2, 3], [*range(1, 41), 40], id="a repeated key"),
        pytest.param([1, 2, 3], [*range(1, 41)] * 2, id="every row twice"),
        pytest.param(["007", "008"], range(1, 41), id="leading zeros"),
    ],
)
def test_a_dirty_relation_with_a_convincing_name_is_shown(referring, referenced):
    analysis = check(orders={"customer_id": referring}, customers={"id": list(referenced)})
    assert verdicts(analysis) == {"orders(customer_id) -> customers(id)": "contradicted"}


def test_padded_text_shows_a_relation_that_no_name_suggests():
    codes = [f"AB{number}X" for number in range(30)]
    trips = {"origin": [f" {code.lower()}" for code in draw(codes, 90)]}
    assert verdicts(check(trips=trips, ports={"code": codes})) == {
        "trips(origin) -> ports(code)": "contradicted"
    }


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"customer_id": [None] * 9}, id="empty"),
        pytest.param({"stripe_customer_id": [f"cus_{n}" for n in range(9)]}, id="another kind"),
        pytest.param({"customer": ["Ann", "Bo", "Bo"]}, id="names"),
        pytest.param({"level": draw(range(1, 6), 200)}, id="small numbers"),
        pytest.param({"id": list(range(1, 438))}, id="its own numbering"),
    ],
)
def test_what_only_looks_like_a_reference_is_left_out(columns):
    assert not verdicts(check(things=columns, customers={"id": list(range(1, 438))}))


def test_a_key_is_shared_by_tables_on_one_topic_but_not_by_two_of_a_kind():
    analysis = check(
        client_master={"client_id": [1, 2, 3, 4]},
        client_notes={"client_id": [1, 2, 4]},
        post_types={"type_id": [1, 2, 3, 4]},
        vote_types={"type_id": [1, 2, 3]},
    )
    assert verdicts(analysis).keys() == {"client_notes(client_id) -> client_master(client_id)"}


def test_cells_that_hold_lists_are_no_reference():
    names = [f"nm{number:04}" for number in range(60)]
    films = {"directors": [*draw(names, 50), "nm0001,nm0002", "nm0003,nm0004"]}
    assert not verdicts(check(films=films, people={"code": names}))


def test_dates_refer_only_to_a_calendar():
    days = [date(2025, 1, 1) + timedelta(number) for number in range(99)]
    analysis = check(
        sales={"sold_on": draw(days, 300)},
        calendar={"day": [day.isoformat() for day in days]},
        weather={"measured": days[:98]},
    )
    assert {relation.ref_table for relation in analysis.report.relations} == {"calendar"}
    assert verdicts(analysis)["sales(sold_on) -> calendar(day)"] == "holds_candidate"


def test_the_best_parent_is_the_home_of_the_values_or_a_telling_subtype():
    parties, staff = range(1, 2001), range(500, 560)
    analysis = check(
        parties={"party_id": list(parties)},
        ratings={"party_id": list(parties[:1900])},
        staff={"party_id": list(staff), "desk": 1, "floor": 2, "grade": 3},
        payslips={"party_id": draw(staff, 300)},
        letters={"party_id": draw(parties[:1900], 300)},
    )
    assert {r.table: r.ref_table for r in analysis.report.relations} == {
        "ratings": "parties",
        "staff": "parties",
        "payslips": "staff",
        "letters": "parties",
    }
    weak = analysis.candidates(weak=True).filter(pl.col("score") < STRONG)
    assert "payslips(party_id) -> parties(party_id)" in weak["id"]


def test_a_qualifying_column_is_implied_by_its_composite_relation():
    towns = pl.DataFrame(
        {"name": [f"Town {n % 20}" for n in range(60)], "country": ["NLD", "BEL", "DEU"] * 20}
    )
    visits = towns.sample(200, with_replacement=True, seed=1).rename({"name": "town"})
    analysis = check(countries={"code": ["NLD", "BEL", "DEU", "FRA"]}, towns=towns, visits=visits)
    assert verdicts(analysis).keys() == {
        "towns(country) -> countries(code)",
        "visits(town, country) -> towns(name, country)",
    }


@pytest.mark.parametrize("faults", [0, 3])
def test_each_id_of_a_pair_also_refers_by_itself(faults):
    pairs = random.Random(0).sample([(p, s) for p in range(1, 201) for s in range(1, 41)], 900)
    offers = pl.DataFrame(pairs + pairs[:faults], ["part_id", "supplier_id"], orient="row")
    analysis = check(
        parts={"id": list(range(1, 201))},
        suppliers={"id": list(range(1, 41))},
        offers=offers,
        lines=offers.sample(3000, with_replacement=True, seed=1).with_row_index("id"),
    )
    found = verdicts(analysis)
    composite = found.pop("lines(part_id, supplier_id) -> offers(part_id, supplier_id)")
    assert composite == ("contradicted" if faults else "holds_candidate")
    assert sorted(name.split("(")[0] for name in found) == ["lines", "lines", "offers", "offers"]


def test_ids_within_a_tenant_and_parts_that_share_a_role():
    sites = pl.DataFrame({"tenant": ["a"] * 95 + ["b"] * 5, "id": [*range(95), *range(5)]})
    moves = sites.sample(300, with_replacement=True, seed=1).select(
        "tenant", site_id="id", old_tenant="tenant", old_site_id="id"
    )
    assert verdicts(check(sites=sites, moves=moves)) == {
        "moves(tenant, site_id) -> sites(tenant, id)": "holds_candidate",
        "moves(old_tenant, old_site_id) -> sites(tenant, id)": "holds_candidate",
    }


def test_an_id_that_repeats_by_design_can_be_referred_to():
    points = {"track_id": [1, 1, 2, 2, 3, 3], "step": [1, 2] * 3}
    (relation,) = check(tracks=points, runs={"id": [1, 2], "track_id": [1, 3]}).report.relations
    assert (relation.table, relation.unique, relation.verdict) == ("runs", False, "holds_candidate")


def test_an_id_that_repeats_in_its_own_table_is_at_home_where_it_is_the_key():
    analysis = check(
        games={"game_id": [1, 1, 2, 2, 3, 3], "side": ["home", "away"] * 3},
        game_details={"game_id": [1, 2, 3, 4], "pitch": "grass"},
        tickets={"id": [1, 2, 3], "game_id": [1, 4, 4]},
    )
    assert {r.table: r.ref_table for r in analysis.report.relations} == {
        "games": "game_details",
        "tickets": "game_details",
    }


def test_events_refer_to_a_series_by_place_and_time():
    days = [date(2025, 1, 1) + timedelta(number) for number in range(50)]
    tides = pl.DataFrame({"port": ["AMS", "RTM"] * 50, "day": sorted(days * 2), "height": 1.5})
    calls = tides.sample(400, with_replacement=True, seed=1).drop("height").with_row_index("id")
    assert verdicts(check(tides=tides, winds=tides.head(0), calls=calls)) == {
        "calls(port, day) -> tides(port, day)": "holds_candidate"
    }


def test_short_codes_that_overlap_in_part_need_a_name():
    codes = ["".join(letters) for letters in product("ABCDEFG", repeat=3)]
    values = draw(codes[:200], 900)
    analysis = check(games={"old": values, "club": values}, clubs={"code": codes[100:]})
    assert verdicts(analysis) == {"games(club) -> clubs(code)": "contradicted"}


def orders(first, last):
    return {"id": list(range(first, last)), "placed": "today", "channel": "web", "total": 1.5}


@pytest.mark.parametrize(
    ("parts", "union"),
    [
        (("orders_2024", "orders_2025"), "orders"),
        (("Orders Jan", "Orders Feb"), "Orders"),
        (("north_orders", "south_orders"), "orders"),
        (("orders", "orders_archive"), "orders_all"),
    ],
)
def test_files_with_one_header_are_one_table(parts, union):
    tables = {parts[0]: orders(1, 50), parts[1]: orders(50, 90)}
    analysis = check(**tables, lines={"order_id": draw(range(1, 90), 300)})
    assert verdicts(analysis) == {f"lines(order_id) -> {union}(id)": "holds_candidate"}
    assert {table.name: set(table.parts) for table in analysis.report.tables}[union] == set(parts)


def test_snapshots_and_tables_named_apart_are_not_joined():
    analysis = check(
        stock_2024=orders(1, 50),
        stock_2025=orders(1, 60),
        sales_orders=orders(100, 150),
        purchase_orders=orders(200, 250),
        lines={"sales_order_id": draw(range(100, 150), 99)},
    )
    assert not any(table.parts for table in analysis.report.tables)
    assert verdicts(analysis).keys() == {"lines(sales_order_id) -> sales_orders(id)"}


def test_tables_larger_than_the_head_and_the_sketch(monkeypatch):
    monkeypatch.setattr(head, "HEAD_ROWS", 500)
    monkeypatch.setattr(sketch, "CAPACITY", 1_000)
    frames, relations = invent("""
        orders 9001: id=serial code=code,9
        lines 20000: id=serial order_id=>orders quantity=int,1,9
    """)
    frames["late"] = pl.DataFrame({"serial_no": [*range(600)] * 2})
    analysis = relnb.check(frames)
    assert verdicts(analysis).keys() == relations
    assert keys(analysis) == {"orders": ("id",), "lines": ("id",), "late": ()}
    assert not any(table.unique_columns for table in analysis.report.tables)


def test_pages_may_differ_in_type_and_a_table_may_fail():
    pages = {
        "items": [pl.DataFrame({"id": [1, 2]}), pl.DataFrame({"id": ["3", "x4"]})],
        "lines": [pl.DataFrame({"item_id": [None]}), pl.DataFrame({"item_id": [3.0, 1.0]})],
    }
    tables = {name: Table(name=name, columns=tuple(p[0].columns)) for name, p in pages.items()}
    tables["locked"] = Table(name="locked", columns=("id",))

    def read(name, columns):
        if name == "locked":
            raise TableError("No right to this table.")
        return (Page(frame.select(columns)) for frame in pages[name])

    found = discover_from_data(tables, [], read)
    assert [candidate.id for candidate in found.candidates] == ["lines(item_id) -> items(id)"]
    assert found.tables["locked"].problem == "No right to this table."


def test_columns_of_any_type_and_name_do_no_harm():
    odd = {
        "id": [1, 2, 3],
        "*": [True, False, None],
        "^.*$": [b"\x00", b"\xff", None],
        "text": [timedelta(1), None, timedelta(2)],
        "huge": pl.Series([2**64 - 1, 1, 0], dtype=pl.UInt64),
        "real_id": [float("nan"), float("inf"), 1e300],
        "kind": pl.Series(["a", "b", "a"], dtype=pl.Categorical),
    }
    assert keys(check(odd=odd)) == {"odd": ("id",)}


def test_list_tables_keep_their_nesting_and_get_other_relations(tmp_path):
    rows = [{"id": n, "lines": [{"item_id": 1}, {"item_id": 2}]} for n in (1, 2, 3)]
    (tmp_path / "orders.json").write_text(json.dumps(rows))
    (tmp_path / "items.csv").write_text("id\n1\n2\n")
    found = {(r.ref_table, r.kind) for r in relnb.check(tmp_path).report.relations}
    assert found == {("orders", "nesting"), ("items", "candidate")}
