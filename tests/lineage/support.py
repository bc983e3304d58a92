from relnb import trace_lineage

SHOP_SQL = """
CREATE TEMP TABLE priced AS
SELECT l.invoice_id, l.quantity * p.list_price AS amount
FROM invoice_lines l JOIN products p ON l.sku = p.sku;

CREATE VIEW revenue AS
WITH sales AS (
    SELECT i.customer_no, CASE WHEN i.currency = 'SECRET' THEN x.amount END AS amount
    FROM priced x JOIN invoices i ON i.id = x.invoice_id
)
SELECT customer_no, sum(amount) AS total FROM sales GROUP BY customer_no;

CREATE VIEW segments AS SELECT segment FROM customers;
"""


def written(rows):
    """Chains as `source>target` for fdd, and `source>target:kind` otherwise."""
    return {f"{s}>{t}" if kind == "fdd" else f"{s}>{t}:{kind}" for s, t, kind, *_ in rows}


def chains(sql, dialect=None, schema=None):
    """The end-to-end chains of SQL that must be traced completely."""
    lineage = trace_lineage(sql, dialect, schema)
    assert lineage.problems.rows() == []
    return written(lineage.end_to_end().rows())
