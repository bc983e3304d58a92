import polars as pl
import pytest

import relnb
from relnb.model.declarations import Table

TABLES = {
    table.name: table
    for table in [
        Table(name="Orders", columns=("Id", "Buyer", "Payer", "Region"), key=("Id",)),
        Table(name="customers", columns=("name", "customer_no", "boss")),
        Table(name="lines", columns=("order_id", "line", "item"), key=("order_id", "line")),
        Table(name="returns", columns=("why", "pos", "ord")),
    ]
}
BUYER = "Orders(Buyer) -> customers(customer_no)"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 1 from orders o join customers c on o.buyer = c.customer_no", [BUYER]),
        ("select 1 from customers c join sales.ORDERS o on o.buyer = c.customer_no", [BUYER]),
        ("select 1 from customers, orders where customer_no = buyer and region = 'x'", [BUYER]),
        ("select 1 from orders where buyer in (select customer_no from customers)", [BUYER]),
        (
            "create view v as select *, buyer as b from orders;"
            "with c as (select * from customers) select 1 from v join c on v.b = c.customer_no",
            [BUYER],
        ),
        (
            "select 1 from lines l, returns r where l.line = r.pos and r.ord = l.order_id",
            ["returns(ord, pos) -> lines(order_id, line)"],
        ),
        (
            "select 1 from orders o, customers a, customers b"
            " where o.buyer = a.customer_no and o.payer = b.customer_no",
            [BUYER, "Orders(Payer) -> customers(customer_no)"],
        ),
        (
            "select 1 from customers a join customers b on a.customer_no = b.boss",
            ["customers(boss) -> customers(customer_no)"],
        ),
        (
            "select 1 from (select id as order_id from orders) o join lines using (order_id)",
            ["lines(order_id) -> Orders(Id)"],
        ),
        ("select 1 from orders a join orders b on a.id = b.id", []),
        ("select 1 from orders where buyer = payer", []),
        ("select 1 from orders o join customers c on o.buyer + 1 = c.customer_no", []),
        ("select 1 from (select -buyer b from orders) o, customers where b = customer_no", []),
        ("select 1 from orders o join customers c on o.buyer = c.customer_no or true", []),
        ("select 1 from orders o join elsewhere e on o.buyer = e.id", []),
    ],
)
def test_joins_become_candidates(sql, expected):
    assert [relation.id for relation in relnb.trace_lineage(sql).candidates(TABLES)] == expected


def test_a_join_is_tested_on_the_data_and_its_fault_is_followed_to_the_reports():
    frames = {
        "Orders": pl.DataFrame({"id": [1, 2], "Buyer": ["a", "zz"], "note": ["x", "y"]}),
        "people": pl.DataFrame({"code": ["a", "b"], "name": ["n", "m"]}),
    }
    lineage = relnb.trace_lineage("""
        create view named as select o.id, p.name
        from shop.orders o join people p on o.buyer = p.code and p.name <> 'secret';
        create view notes as select note from shop.orders;
        create view everything as select * from shop.orders;
        create view report as select count(name) as n from named""")
    analysis = relnb.Analysis(frames).add_sql(lineage).read()
    [found] = [r for r in analysis.report.relations if r.origin == "sql"]
    assert (found.id, found.verdict) == ("Orders(Buyer) -> people(code)", "contradicted")
    assert found.reasons == ("joined in SQL, line 3: o.buyer = p.code",)
    assert found.affects == ("everything.buyer", "named.id", "named.name", "report.n")
    assert "secret" not in analysis.export("json")
