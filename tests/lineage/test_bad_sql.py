import logging
import random

import pytest

from relnb import LineageError, trace_lineage
from relnb.export.lineage_graph import lineage_graph
from tests.lineage.support import chains, written
from tests.lineage.test_cases import CASES


def everything_shown(lineage):
    exports = [lineage.export(format) for format in ("json", "xml", "openlineage")]
    return "".join([*exports, repr(lineage), lineage_graph(lineage, steps=True).svg]).lower()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("selec 'secret' frm t t", "cannot be parsed at line 2"),
        ("select a from t where b = 'secret", "not closed"),
        ("call load('secret')", "CALL statement is not traced"),
        ("secret value", "not a SQL statement"),
        ("create function f() returns int as 'select secret from t'", "FUNCTION"),
        ("insert into t (a, b) select 'secret'", "1 columns are given where 2 are expected"),
        ('select "secret" from (select 1 as a) q', "a quoted name is not a column"),
        ("select b from (select 1 as a) q", "b is not a column"),
        ("select * from t natural join u", "pass schema="),
        ("select " + "(" * 101 + "'secret'" + ")" * 101, "more than 100 brackets"),
        ("select " + "not " * 3000 + "'secret'", "nested too deeply"),
        ("select " + "array[" * 30 + "'secret'" + "]" * 30, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_statement_is_reported_by_line_and_the_rest_is_traced(statement, message, caplog):
    caplog.set_level(logging.DEBUG)
    lineage = trace_lineage(f"select x from one;\n{statement};\nselect y from two")
    [(_, line, _, said)] = lineage.problems.rows()
    assert (line, lineage.complete) == (2, False)
    assert message in said
    assert "Incomplete" in repr(lineage)
    assert {"one.x>result.x", "two.y>result.y"} <= written(lineage.end_to_end().rows())
    assert "secret" not in everything_shown(lineage) + caplog.text


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("select 'secret', 424242, a || 'secret', date 'secret' from t where b = 'secret'", None),
        ("select * from t pivot (sum(a) for b in ('secret', 424242))", "snowflake"),
        ("create table u as select * from t pivot (sum(a) for b in ('secret'))", "spark"),
        ("select a from read_csv('secret.csv') /* secret */", "duckdb"),
        ("select a from 'secret.csv'", "duckdb"),
        ("select a from identifier('secret')", "snowflake"),
        ("select j['secret'], j->>'$.secret[', cast('secret' as text) from t", "duckdb"),
        ('select a from t where b = "secret"', "mysql"),
        ("merge into t using s on t.k = s.k when not matched then insert values ('secret')", None),
    ],
)
def test_literals_stay_out_of_every_output(sql, dialect, caplog):
    shown = everything_shown(trace_lineage(sql, dialect)) + caplog.text
    assert "secret" not in shown
    assert "424242" not in shown


@pytest.mark.parametrize(
    "sql",
    [
        "select " + "(" * 5000 + "1" + ")" * 5000,
        "select '" + "x" * 1_000_000 + "'",
        "select 1;" * 1_200_000,
    ],
    ids=["deep", "long statement", "long script"],
)
def test_sql_past_a_limit_is_refused(sql):
    with pytest.raises(LineageError, match=r"more than|longer than"):
        trace_lineage(sql)


def test_stars_that_double_the_columns_are_refused():
    ctes = "".join(f", c{n + 1} as (select *, * from c{n})" for n in range(60))
    lineage = trace_lineage(f"with c0 as (select a from t){ctes} select 1 from c60")
    assert "more than 10,000 columns" in lineage.problems["message"].item()


def test_long_chains_need_no_recursion():
    assert chains("select " + " + ".join(["a"] * 1500) + " as s from t") == {"t.a>result.s"}
    assert chains(" union all ".join(["select a from t"] * 1200)) == {"t.a>result.a"}
    views = "".join(f"create view t{n + 1} as select * from t{n};" for n in range(1100))
    script = f"{views} insert into t0 select a from s; select a from t1100"
    assert chains(script) == {"s.a>result.a"}


def test_mangled_sql_never_crashes():
    rng, traced = random.Random(1), 0
    for case in CASES * 6:
        words = " ".join(case.splitlines()[1:-1]).split()
        words[rng.randrange(len(words))] = rng.choice(["", "'secret'", "*", "(", *words])
        lineage = trace_lineage(" ".join(words), rng.choice([None, "tsql", "duckdb", "snowflake"]))
        assert "secret" not in lineage.problems.write_json()
        traced += lineage.end_to_end().height > 0
    assert traced > 50
