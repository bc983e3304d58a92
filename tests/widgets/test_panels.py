import io
import json
import shutil
import subprocess
import sys
import threading

import ipywidgets
import openpyxl
import polars as pl
import pytest

import relnb
from relnb.demo.store import DemoTable
from relnb.export import FORMATS
from relnb.widgets.canvas import Canvas
from tests.support import FakeClock
from tests.widgets.panels import Panels

BROKEN = "invoices(customer_no) -> customers(customer_no)"
CANDIDATE = "products(category_id) -> categories(id)"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shop():
    return Panels(relnb.Analysis(shutil.copytree(relnb.demo.files(), "shop")))


@pytest.fixture
def platform():
    with relnb.demo.platform(limits={"hour": 1000, "day": 5000}) as running:
        yield running


@pytest.fixture
def metered(platform):
    return Panels(relnb.Analysis(platform.connect()))


def read(panels):
    panels.click("Start Reading")
    assert panels.analysis.wait(90)


def charts(panels):
    outputs = [output for box in panels.all(ipywidgets.Output) for output in box.outputs]
    return {output["data"]["application/vnd.vegalite.v5+json"]["title"] for output in outputs}


def test_showing_the_panels_reads_nothing(platform, metered):
    assert next(metered.all(ipywidgets.Tab)).titles == ("Plan", "Read", "Sources", "Result")
    assert {call.table for call in platform.ledger} == {"$metadata"}
    assert metered.control("Stop").disabled


def test_a_folder_shows_no_allowance_cache_or_partitions(shop, metered):
    only_metered = {"Share of a Day", "Keep Every Page Read", "Clear Cache"}
    assert only_metered <= metered.descriptions()
    assert not only_metered & shop.descriptions()
    assert "Calls" not in shop.text
    assert "Partitions" not in shop.text
    invoices = next(r for r in shop.rows("planned tables").values() if r["Table"] == "invoices")
    assert invoices == {"Table": "invoices", "Key": "id", "Relations": 4, "Rows": "unknown"}


def test_count_rows_fills_the_plan_and_its_chart(metered):
    assert "Rows to read Unknown" in metered.text
    assert "Count Rows asks for the sizes" in metered.text
    metered.click("Count Rows")
    metered.until(lambda: "Counted 2,804 rows" in metered.text)
    rows = {(r["Partition"], r["Table"]): r for r in metered.rows("planned tables").values()}
    assert (rows["south", "invoices"]["Rows"], rows["south", "invoices"]["Calls"]) == (340, 4)
    assert "1,000 per hour" in metered.text
    metered.until(lambda: "Where the calls will go" in charts(metered))


def test_the_plan_names_a_cheaper_strategy_and_what_it_saves():
    tables = {
        "items": DemoTable([{"id": n} for n in range(5000)]),
        "lines": DemoTable([{"id": 1, "item_id": 7}], refers={"item_id": "items"}),
    }
    with relnb.demo.platform(tables, limits={"day": 40}) as platform:
        panels = Panels(relnb.Analysis(platform.connect()))
        saved = panels.analysis.count_rows().saved_calls
        items = next(r for r in panels.rows("planned tables").values() if r["Table"] == "items")
        assert (items["Strategy"], items["Calls saved"]) == ("Looked up by key", saved)
        assert f"Saves {saved} calls and " in panels.text
        panels.control("Read Every Table Whole").value = True
        assert "Saves" not in panels.text


def test_settings_go_both_ways_and_a_bad_share_keeps_its_value(metered):
    share = metered.control("Share of a Day")
    share.value = "0,5"
    assert (metered.analysis.settings.share_day, share.value) == (0.5, "50 %")
    share.value = "150"
    assert (metered.analysis.settings.share_day, share.value) == (0.5, "50 %")
    assert "between 0 and 100" in metered.text
    metered.analysis.configure(share_day=0.2, keep_pages=False)
    assert (share.value, metered.control("Keep Every Page Read").value) == ("20 %", False)


def test_without_a_partition_nothing_starts(platform, metered):
    metered.grid("partitions").checked = []
    for button in ("Plan Again", "Start Reading"):
        metered.click(button)
        assert "No partition is chosen" in metered.text
    assert metered.analysis.report.status == "not_started"
    metered.grid("partitions").checked = ["south"]
    read(metered)
    assert metered.analysis.report.partitions == ("south",)


def test_only_the_ticked_relations_are_tested(shop):
    shop.grid("relations to test").checked = [BROKEN]
    read(shop)
    assert list(shop.rows("relations")) == [BROKEN]
    shop.analysis.choose(None)
    assert len(shop.grid("relations to test").checked) > 1


def test_show_lists_the_declared_relations_and_allows_no_read(shop):
    next(shop.all(ipywidgets.ToggleButtons)).value = "Show"
    assert list(shop.rows("declared relations")) == shop.analysis.show()["id"].to_list()
    assert shop.control("Start Reading").disabled


@pytest.mark.parametrize("start", [read, lambda panels: panels.analysis.read()])
def test_a_read_fills_the_panels_whoever_starts_it(shop, start):
    start(shop)
    verdicts = [row["Verdict"] for row in shop.rows("relations").values()]
    assert verdicts[:3] == ["Contradicted", "Contradicted", "Confirmed"]
    assert "Contradicted 2" in shop.text
    assert "Rows to read" not in shop.text
    assert next(iter(shop.rows("primary keys").values()))["Verdict"] == "Not unique"
    assert {row["State"] for row in shop.rows("tables read").values()} == {"Complete"}
    assert next(shop.all(ipywidgets.Tab)).selected_index == 3


def test_a_waiting_read_counts_down_stops_and_continues(platform, metered):
    metered.analysis.configure(share_hour=0.005)
    metered.analysis.read(background=True)
    metered.until(lambda: "Waiting for the platform" in metered.text)
    metered.until(lambda: {"Rows read", "Use of the allowance"} <= charts(metered))
    assert metered.control("Start Reading").disabled
    metered.click("Stop")
    assert metered.analysis.wait(90)
    assert "Paused" in metered.text
    metered.control("Share of an Hour").value = "75"
    read(metered)
    assert {row["Tables done"] for row in metered.rows("partitions read").values()} == {"100 %"}
    refused = next(r for r in metered.rows("tables read").values() if r["Table"] == "payslips")
    assert refused["State"] == "Failed"


def test_stop_answers_before_the_read_has_ended(shop, monkeypatch):
    page_is_read = threading.Event()
    monkeypatch.setattr(shop.analysis.connection, "begin", page_is_read.wait)
    shop.click("Start Reading")
    shop.until(lambda: not shop.control("Stop").disabled)
    shop.click("Stop")
    assert "Stopping…" in shop.text
    page_is_read.set()
    assert shop.analysis.wait(90)
    assert "Stopping…" not in shop.text
    assert "Paused" in shop.text


def test_a_pause_for_the_day_says_when_to_go_on():
    clock = FakeClock()
    with relnb.demo.platform(limits={"day": 10}, clock=clock) as platform:
        panels = Panels(relnb.Analysis(platform.connect(), clock=clock))
        read(panels)
    assert "Start Reading continues after 2027-01-16 00:01 UTC" in panels.text


def test_an_error_of_the_background_read_shows_without_its_values(shop, monkeypatch):
    def fail():
        raise ValueError("Jane Doe")

    monkeypatch.setattr(shop.analysis.connection, "begin", fail)
    read(shop)
    assert "The read ended early" in shop.text
    assert "ValueError" in shop.text
    assert "Jane" not in shop.text
    assert not shop.control("Start Reading").disabled


def test_the_selected_relation_shows_its_evidence_and_is_what_gets_copied(shop):
    read(shop)
    shop.click("Copy as JSON")
    assert json.loads(shop.last_sent("copy")[0]["text"]) == shop.analysis.to_dict()
    shop.grid("relations").selected = BROKEN
    assert "leading zeros" in shop.text
    assert "many to one" in shop.text
    shop.click("Copy as JSON")
    assert shop.last_sent("copy")[0]["text"] == shop.analysis.evidence(BROKEN)


def test_every_export_can_be_downloaded(shop):
    read(shop)
    for format in FORMATS:
        shop.control("Format").value = format
        shop.click("Download")
        assert shop.last_sent("download")[1][0].decode() == shop.analysis.export(format)
    for button, name in (("Export as JSON", "report.json"), ("Export as Markdown", "report.md")):
        shop.click(button)
        assert shop.last_sent("download")[0]["name"] == name
    shop.click("Export to Excel")
    workbook = openpyxl.load_workbook(io.BytesIO(shop.last_sent("download")[1][0]))
    assert "Relations" in workbook.sheetnames


def test_a_candidate_is_dismissed_and_accepted_again(shop):
    read(shop)
    shop.grid("sources of relations").selected = BROKEN
    assert "Dismiss" not in shop.descriptions()
    shop.grid("sources of relations").selected = CANDIDATE
    assert "Score" in shop.text
    assert "Reasons" in shop.text
    shop.click("Dismiss")
    assert CANDIDATE not in shop.rows("relations")
    assert shop.rows("sources of relations")[CANDIDATE]["Choice"] == "Dismissed"
    shop.click("Accept")
    assert CANDIDATE in shop.rows("relations")


def test_a_candidate_is_promoted_by_a_link_and_a_quote(shop):
    shop.click("Add Statement")
    assert "Choose both tables" in shop.text
    shop.grid("sources of relations").selected = CANDIDATE
    shop.click("Promote")
    shop.click("Add Statement")
    assert "needs both a link and a quote" in shop.text
    shop.control("Link").value = "https://example.com/products"
    shop.control("Quote").value = "Each product is in a category."
    shop.click("Add Statement")
    read(shop)
    row = shop.rows("relations")[CANDIDATE]
    assert (row["Kind"], row["Verdict"]) == ("Key, stated", "Confirmed")


def test_a_statement_takes_as_many_columns_as_the_key_has(shop):
    shop.control("Refers to table").value = "invoice_lines"
    pickers = [p for p in shop.all(ipywidgets.Dropdown) if p.description == "Refers to column"]
    assert [picker.value for picker in pickers] == ["invoice_id", "line_no"]


def test_the_diagram_follows_its_options_and_clicks(shop):
    shop.go_to("Diagram")
    canvas = next(shop.all(Canvas))
    assert "customer_no</text>" not in canvas.svg
    shop.control("Show Keys").value = True
    assert "customer_no</text>" in canvas.svg
    canvas.picked = "countries"
    assert (shop.control("Focus").value, canvas.svg.count("data-table")) == ("countries", 2)
    read(shop)
    shop.click("Save as SVG")
    assert "Confirmed: customers(country_code)" in shop.last_sent("download")[1][0].decode()


def test_save_open_and_compare(shop, tmp_path):
    read(shop)
    shop.click("Save Analysis")
    later = Panels(relnb.Analysis("shop"))
    before = (tmp_path / "analysis.json").read_bytes()
    later.click("Save Analysis")
    assert "exists" in later.text
    assert (tmp_path / "analysis.json").read_bytes() == before
    later.click("Open Analysis")
    assert later.rows("relations") == shop.rows("relations")
    countries = tmp_path / "shop" / "countries.csv"
    countries.write_text("".join(countries.read_text().splitlines(keepends=True)[:-1]))
    read(later)
    later.control("Earlier analysis").value = "analysis.json"
    later.click("Compare")
    assert "Newly contradicted" in later.text


def test_a_file_of_another_connection_is_refused_in_the_panel(shop, metered):
    metered.click("Save Analysis")
    shop.click("Open Analysis")
    assert "another connection" in shop.text


def test_an_empty_analysis_says_so():
    panels = Panels(relnb.Analysis({"notes": pl.DataFrame({"text": ["a", "a"]})}))
    read(panels)
    panels.go_to("Diagram")
    assert "Nothing to check" in panels.text
    assert "went wrong" not in panels.text


def test_no_row_value_or_credential_reaches_widget_state():
    earlier = ipywidgets.Widget.get_manager_state()["state"]
    rows = [{"id": 1, "name": "PRIVATE-NAME", "parent_id": 9}]
    with relnb.demo.platform({"people": DemoTable(rows, refers={"parent_id": "people"})}) as server:
        source = relnb.OData(server.url + "?key=PRIVATE-KEY", headers={"X-Key": "PRIVATE-TOKEN"})
        panels = Panels(relnb.Analysis(source))
        read(panels)
    panels.grid("relations").selected = "people(parent_id) -> people(id)"
    panels.go_to("Diagram")
    models = ipywidgets.Widget.get_manager_state()["state"]
    state = json.dumps([model for name, model in models.items() if name not in earlier])
    assert "parent_id=9" in state
    assert "PRIVATE" not in state


def test_outside_a_kernel_python_ends_even_in_the_middle_of_a_read():
    code = (
        "import relnb;"
        "analysis = relnb.Analysis(relnb.demo.platform(limits={'hour': 4}).connect());"
        "analysis._ipython_display_(); analysis.read(background=True)"
    )
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "Not read yet" in ended.stdout
