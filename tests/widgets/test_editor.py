"""The table editor in Chromium, against a real JupyterLab."""

import tomllib

from playwright.sync_api import expect

from tests.widgets.test_browser import rows_of

CELL = """
import relnb
catalog = relnb.Catalog(".", staging="staged", variables={"region": "EU"})
catalog
"""
FILES = {
    "2025.csv": "id,customer,region,note\n1, a,EU,PRIVATE-<b>NOTE</b>\n2,b,US,HIDDEN-NOTE\n",
    "2026.csv": "id,customer,region,note\n3,c,EU,\n",
    "customers.csv": "code\nA\nB\n",
    "relnb.toml": "# Reviewed monthly.\n",
}


def test_a_table_is_defined_loaded_and_saved(open_notebook):
    check = "print(relnb.check(catalog, declared_only=True).relations['orphans'][0])"
    notebook = open_notebook(CELL, check, save_state=True)
    for name, text in FILES.items():
        (notebook.folder / name).write_text(text)
    app = notebook.run(0).locator(".relnb-app")

    def field(label):
        return app.get_by_label(label, exact=True).filter(visible=True).last

    def press(description):
        app.get_by_role("button", name=description).click()

    field("Table").fill("orders")
    press("Add Source")
    expect(app.get_by_text("Fill in File first.")).to_be_visible()
    for count, name in enumerate(("2025.csv", "2026.csv"), 1):
        field("File").fill(name)
        field("Password").fill("PRIVATE-PASSWORD")
        press("Add Source")
        expect(rows_of(app, "sources")).to_have_count(count)
        expect(field("File")).to_have_value("")
    field("Staged on disk").check()
    expect(rows_of(app, "tables")).to_contain_text("Staged")

    notebook.tab("Columns")
    rows_of(app, "columns").first.click()
    field("Function").select_option("key")
    expect(rows_of(app, "columns").first).to_contain_text("key")
    field("Label").fill("Order")
    field("Label").press("Enter")
    expect(rows_of(app, "columns").first).to_contain_text("Order")
    press("Update Columns")

    notebook.tab("Formulas")
    field("Column").fill("code")
    field("Formula").fill("upper(trim(customer))")
    press("Set Formula")
    expect(rows_of(app, "formulas")).to_have_count(1)

    notebook.tab("Filter")
    field("Filter").fill("region = :region")
    press("Set Filter")
    expect(app.get_by_text("The filter applies")).to_be_visible()

    notebook.tab("Joins")
    field("Column").select_option("code")
    field("Refers to table").select_option("customers")
    field("Refers to column").select_option("code")
    press("Add Join")
    expect(rows_of(app, "joins")).to_contain_text("orders(code) → customers(code)")

    press("Load in Full")
    expect(app.get_by_text("orders: loaded in full, 3 rows staged.")).to_be_visible()
    notebook.tab("Preview")
    preview = app.get_by_role("table", name="preview")
    expect(preview).to_contain_text("PRIVATE-<b>NOTE</b>")
    expect(preview).not_to_contain_text("HIDDEN")

    press("Save Schema")
    expect(app.get_by_text("Saved relnb.toml.")).to_be_visible()
    text = (notebook.folder / "relnb.toml").read_text()
    assert text.startswith("# Reviewed monthly.")
    assert tomllib.loads(text)["tables"]["orders"]["columns"] == {"id": {"label": "Order"}}
    expect(notebook.run(1)).to_have_text("1")
    saved = notebook.save()
    assert "upper(trim(customer))" in saved
    assert "PRIVATE" not in saved + text

    notebook.run(0)
    notebook.tab("Formulas")
    expect(rows_of(app, "formulas")).to_have_count(1)
