"""Formulas, against DuckDB as the oracle of what the SQL means."""

import random
from datetime import date, timedelta

import duckdb
import polars as pl
import pytest

import relnb

FORMULAS = """\
upper(trim(s))
lower(s) || '-' || t
concat(s, '-', n)
concat_ws('/', s, t)
length(s)
substring(s, 2, 3)
substr(s, 2)
left(s, 2)
right(s, 2)
lpad(s, 6, '0')
rpad(s, 3, 'x')
ltrim(s, '0')
rtrim(s)
replace(s, 'a', 'bb')
split_part(s, 'b', 2)
strpos(s, 'b')
reverse(s)
starts_with(s, 'a')
contains(s, t)
regexp_replace(s, '[0-9]', '#', 'g')
regexp_matches(s, '^a.')
s LIKE 'a%'
s NOT LIKE '_b%'
s ILIKE 'A%'
coalesce(s, t, 'none')
nullif(s, 'a')
n + m * 2
n - m
n // 3
n % 3
-n
n / 4
abs(n)
round(x, 1)
floor(x)
ceil(x)
greatest(n, m)
cast(n AS text)
cast(n AS double) * x
try_cast(replace(s, 'b', 'c') AS bigint)
n BETWEEN -2 AND m
n IN (1, 2, 3)
n NOT IN (1, m)
n > 0 AND m > 0
n > 0 OR NOT m > 0
n IS NULL
s IS NOT NULL
n IS DISTINCT FROM m
CASE WHEN n > 0 THEN s WHEN n < 0 THEN t END
CASE n WHEN 1 THEN 'one' ELSE 'other' END
if(n > m, n, m)
year(d) * 100 + month(d)
extract(day FROM d)
d + 40
d >= '2025-03-01'
strftime(d, '%Y/%m')
cast(d + INTERVAL '1' MONTH AS date)
cast(date_trunc('month', d) AS date)""".splitlines()


@pytest.fixture(scope="module")
def frame():
    draw = random.Random(9)

    def values(make):
        return [None if draw.random() < 0.15 else make() for _ in range(300)]

    def text():
        return "".join(draw.choices("abAé07 ", k=draw.randint(1, 5)))

    return pl.DataFrame(
        {
            "s": values(text),
            "t": values(text),
            "n": values(lambda: draw.randint(-9, 9)),
            "m": values(lambda: draw.randint(-9, 9)),
            "x": values(lambda: draw.randint(-400, 400) / 8),
            "d": values(lambda: date(2025, 1, 1) + timedelta(draw.randint(0, 400))),
        }
    )


def computed(frame, sql):
    catalog = relnb.Catalog({"t": frame}, {"tables": {"t": {"formulas": {"f": sql}}}})
    return catalog["t"].collect()["f"].to_list()


@pytest.mark.parametrize("sql", FORMULAS)
def test_a_formula_means_what_it_does_in_sql(frame, sql):
    expected = duckdb.from_arrow(frame.to_arrow()).select(sql).fetchall()
    assert computed(frame, sql) == [value for (value,) in expected]


@pytest.mark.parametrize(
    "sql",
    [
        "__import__('os').getcwd()",
        "read_text('a.csv')",
        "(SELECT max(n) FROM t)",
        "sum(n)",
        "n; DROP TABLE t",
        "getenv('HOME')",
        "nope + 1",
        ":variable",
        "(" * 3000 + "1" + ")" * 3000,
    ],
    ids=lambda sql: sql[:20],
)
def test_anything_else_is_refused(frame, sql):
    with pytest.raises(relnb.SchemaError):
        computed(frame, sql)


def test_a_cast_that_fails_names_the_row_and_not_the_value():
    frame = pl.DataFrame({"s": ["1", "private"]})
    with pytest.raises(relnb.CatalogError, match=r"row 2.*'f'") as refusal:
        computed(frame, "cast(s AS integer)")
    assert "private" not in str(refusal.value)
    assert computed(frame, "CASE WHEN length(s) = 1 THEN cast(s AS integer) END") == [1, None]
