import json

from playwright.sync_api import expect

from tests.lineage.support import SHOP_SQL


def test_a_click_follows_a_column_and_the_graph_outlives_its_kernel(open_notebook):
    notebook = open_notebook("import relnb\nrelnb.trace_lineage('shop.sql')")
    (notebook.folder / "shop.sql").write_text(SHOP_SQL)
    output = notebook.run(0)
    graph = output.locator(".relnb-canvas svg")
    lit = graph.locator(".line:not(.faded)")
    expect(graph.locator("[data-column='revenue.total']")).to_be_visible()
    expect(graph.locator(".line").first).to_be_attached()
    looks = graph.locator(".line path").evaluate_all(
        "paths => paths.map(path => getComputedStyle(path).strokeDasharray)"
    )
    assert len(set(looks)) == 4

    graph.locator("[data-column='invoices.currency']").click()
    expect(lit).to_have_count(1)
    expect(lit).to_contain_text("invoices.currency → revenue.total: fddi")
    expect(output.locator(".relnb-grid .row")).to_contain_text(["revenue.total"])
    output.get_by_label("CTEs and subqueries").check()
    expect(lit).to_have_count(2)
    assert json.loads(notebook.download("JSON").read_text())["complete"]

    assert "SECRET" not in notebook.save()
    notebook.reopen_without_kernel()
    expect(notebook.page.get_by_alt_text("Column lineage")).to_be_visible()
