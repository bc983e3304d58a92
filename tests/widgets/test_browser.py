"""The panels in Chromium, against a real JupyterLab."""

import json
import re

import nbconvert
import openpyxl
from playwright.sync_api import expect

from tests.widgets.reports import HOSTILE

METERED = """
import relnb
platform = relnb.demo.platform(limits={"hour": 1000, "day": 5000})
analysis = relnb.Analysis(platform.connect(headers={"X-Key": "PRIVATE" + "-TOKEN"}))
analysis
"""
HOSTILE_NAMES = f"""
import polars as pl, relnb
name = {HOSTILE!r}
tables = {{name: pl.DataFrame({{name: [1, 2]}}), "b": pl.DataFrame({{"id": [1]}})}}
relation = dict(table=name, columns=[name], ref_table="b", ref_columns=["id"], quote=name)
analysis = relnb.Analysis(tables, {{"relations": [relation | {{"link": "javascript:hacked=1"}}]}})
analysis
"""


def rows_of(app, label):
    return app.get_by_role("grid", name=label, exact=True).locator(".row")


def test_from_plan_to_evidence_without_a_kernel(open_notebook):
    notebook = open_notebook(METERED, "print(6 * 7)", save_state=True)
    output = notebook.run(0)
    app, saved_view = output.locator(".relnb-app"), output.locator(".relnb-saved")
    status = app.locator(".status")

    notebook.click("Count Rows")
    expect(app.get_by_text("Counted 2,804 rows")).to_be_visible()
    expect(app.locator(".relnb-front").get_by_text("Where the calls will go")).to_be_visible()
    expect(saved_view).to_be_hidden()
    rows_of(app, "partitions").filter(has_text="north").click()
    expect(rows_of(app, "planned tables")).to_have_count(6)
    set_share(app, "1 %")

    notebook.click("Start Reading")
    expect(app.get_by_text("Waiting for the platform")).to_be_visible()
    expect(app.locator(".relnb-front").get_by_text("Use of the allowance")).to_be_visible()
    expect(notebook.run(1)).to_have_text("42")
    notebook.click("Stop")
    expect(status).to_have_text("Paused")

    notebook.tab("Sources")
    candidate = rows_of(app, "sources of relations").filter(has_text="product_id")
    candidate.click()
    for button, choice in (("Dismiss", "Dismissed"), ("Accept", "Accepted")):
        notebook.click(button)
        expect(candidate).to_contain_text(choice)
    notebook.click("Promote")
    expect(app.get_by_label("Link")).to_be_focused()
    app.get_by_label("Link").fill("https://example.com/lines")
    app.get_by_label("Quote").fill("Each line names a product.")
    notebook.click("Add Statement")
    expect(app.get_by_text("Added the statement")).to_be_visible()

    app.get_by_role("tab", name="Sources").focus()
    for key in ("Home", "Enter"):
        notebook.page.keyboard.press(key)
    set_share(app, "75")
    notebook.click("Start Reading")
    expect(status).to_contain_text("Finished")

    use_the_grid(notebook, app)
    take_the_evidence_along(notebook, app)

    expect(saved_view).to_contain_text("2 relations are contradicted")
    text = notebook.save()
    assert json.loads(text)["metadata"]["widgets"]
    assert "PRIVATE-TOKEN" not in text
    assert "Customer 1" not in text
    assert len(text) < 300_000
    page, _ = nbconvert.HTMLExporter().from_filename(notebook.path)
    assert "2 relations are contradicted" in page

    for trusted in (True, False):
        if not trusted:
            notebook.path.write_text(text.replace("6 * 7", "7 * 6"), encoding="utf-8")
        notebook.reopen_without_kernel()
        expect(saved_view.get_by_text("2 relations are contradicted")).to_be_visible()
        expect(saved_view).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d"))
        expect(saved_view.locator("img:visible")).to_have_count(2)
        expect(saved_view.locator("style")).to_have_count(1 if trusted else 0)
        expect(output.get_by_text("model not found")).to_be_hidden()


def set_share(app, text):
    field = app.get_by_label("Share of an Hour")
    field.fill(text)
    field.press("Enter")


def use_the_grid(notebook, app):
    rows = rows_of(app, "relations")
    expect(rows.first).to_contain_text("Contradicted")
    app.get_by_label("Filter by Verdict").first.select_option("Confirmed")
    expect(rows).to_have_count(2)
    app.get_by_role("button", name="Filled").click()
    expect(rows.first).to_contain_text("customers(employee_id)")
    app.get_by_role("button", name="Filled").click()
    expect(rows.first).to_contain_text("invoices(customer_id)")
    app.get_by_label("Filter by Verdict").first.select_option("")
    app.get_by_label("Search relations", exact=True).fill("PRODUCT")
    expect(rows).to_have_count(1)
    app.get_by_role("grid", name="relations", exact=True).focus()
    for key in ("d", "d", "ArrowDown"):  # In the notebook, D twice deletes the cell.
        notebook.page.keyboard.press(key)
    expect(app.locator(".relnb-evidence:visible")).to_contain_text("product_id=46")


def take_the_evidence_along(notebook, app):
    notebook.click("Copy as JSON")
    expect(app.get_by_text("Copied the evidence")).to_be_visible()
    assert "Each line names a product." in json.dumps(json.loads(notebook.clipboard()))
    rows_of(app, "relations").first.click()
    notebook.click("Copy as JSON")
    expect(app.get_by_text("Copied the whole analysis")).to_be_visible()
    assert len(json.loads(notebook.clipboard())["relations"]) == 6
    assert openpyxl.load_workbook(notebook.download("Export to Excel"))["Relations"].max_row == 7
    notebook.tab("Diagram")
    app.locator("[data-table=products]").click()
    expect(app.locator("[data-table]")).to_have_count(2)
    assert notebook.download("Save as SVG").read_text(encoding="utf-8").count("data-table") == 2
    notebook.click("Save Analysis")
    expect(app.get_by_text("Saved analysis.json")).to_be_visible()
    assert "south" in (notebook.folder / "analysis.json").read_text(encoding="utf-8")
    notebook.tab("Compare")
    app.get_by_label("Earlier analysis").fill("analysis.json")
    notebook.click("Compare")
    expect(app.get_by_text("No regression")).to_be_visible()


def test_names_stay_text_and_stale_evidence_is_noticed(open_notebook):
    notebook = open_notebook(HOSTILE_NAMES, "analysis.read();", "analysis.choose([]);", width=900)
    output = notebook.run(0)
    app, saved_view = output.locator(".relnb-app"), output.locator(".relnb-saved")
    notebook.run(1)
    expect(saved_view).to_contain_text("1 relation is contradicted")
    rows_of(app, "relations").first.click()
    expect(app.locator(".relnb-evidence:visible")).to_contain_text(HOSTILE)
    expect(app.locator(".relnb-evidence:visible")).to_contain_text("javascript:hacked=1")
    notebook.tab("Diagram")
    expect(app.locator(".relnb-canvas")).to_contain_text(HOSTILE)
    expect(output.locator("img[src=x], a[href^=javascript]")).to_have_count(0)
    assert notebook.page.evaluate("window.hacked") is None

    notebook.save()
    notebook.open()
    expect(app.locator(".status")).to_contain_text("Finished")
    warning = app.get_by_text("older than these panels")
    expect(warning).to_be_hidden()
    notebook.run(2)
    expect(warning).to_be_visible()
