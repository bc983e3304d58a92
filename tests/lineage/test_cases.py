import random
import re
import sqlite3
from pathlib import Path

import pytest

from tests.lineage.support import chains

_, *CASES = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").split("\n\n")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.splitlines()[0])
def test_case(case):
    title, *sql, expected = case.splitlines()
    dialect = re.search(r"\[(\w+)\]", title)
    found = chains("\n".join(sql), dialect and dialect[1])
    assert found == set(expected.replace(">r.", ">result.").split()[1:])


def random_script(rng):
    """Statements that only move and add values, and the tables that are left."""
    tables, statements = ["s0", "s1"], []

    def query(depth):
        if depth == 0:
            return f"select * from {rng.choice(tables)}"
        a, b, c = rng.choices("abc", k=3)
        return rng.choice(
            [
                "select q.{a} a, q.{b} b, q.{c} c from ({one}) q",
                "select p.{a} + q.{b} a, p.{c} b, q.c from ({one}) p, ({two}) q",
                "select * from ({one}) union all select {a}, {b}, {c} from ({two})",
                "with w(c, a, b) as ({one}) select a, b, c from w",
                "select a, (select max(z.{b}) from ({two}) z) b, c from ({one})",
            ]
        ).format(a=a, b=b, c=c, one=query(depth - 1), two=query(0))

    for number in range(6):
        made = tables[2:]
        step = rng.choice(["create", "insert", "update", "rename"]) if made else "create"
        if step == "create":
            statements.append(f"create table t{number} as {query(2)}")
            tables.append(f"t{number}")
        elif step == "insert":
            statements.append(f"insert into {rng.choice(made)} (b, c, a) {query(1)}")
        elif step == "update":
            statements.append(f"update {rng.choice(made)} set a = b, b = a + c")
        else:
            statements.append(f"alter table {made[0]} rename to t{number}")
            tables[2] = f"t{number}"
    return ";\n".join(statements), tables[-1]


@pytest.mark.parametrize("seed", range(40))
def test_value_edges_are_those_that_show_when_the_script_runs(seed):
    script, last = random_script(random.Random(seed))
    observed = set()
    for table, column in [(table, column) for table in ("s0", "s1") for column in "abc"]:
        database = sqlite3.connect(":memory:")
        database.executescript(f"""
            create table s0 as select 0 a, 0 b, 0 c; create table s1 as select * from s0;
            update {table} set {column} = 1; {script}""")
        marks = database.execute(f"select max(a), max(b), max(c) from {last}").fetchone()
        database.close()
        marked = [name for name, mark in zip("abc", marks, strict=True) if mark]
        observed |= {f"{table}.{column}>result.{name}" for name in marked}
    found = chains(
        f"{script}; select * from {last}", "sqlite", dict.fromkeys(["s0", "s1"], (*"abc",))
    )
    assert {chain for chain in found if ">result." in chain and ":" not in chain} == observed
