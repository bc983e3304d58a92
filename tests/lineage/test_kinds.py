"""The four kinds, on the examples by which SQLFlow defines them."""

from xml.etree import ElementTree

import pytest

from relnb import trace_lineage
from tests.lineage.support import chains, written


def test_a_view_takes_its_value_from_one_column_and_its_rows_from_another():
    sql = 'create view vEmp(eName) as\nSELECT a.empName "eName"\nFROM scott.emp a\nWhere sal > 1000'
    assert trace_lineage(sql).edges.rows() == [
        ("scott.emp.empname", "vemp.ename", "fdd", "create_view", False, None, 2, 8),
        ("scott.emp.sal", "vemp.ename", "frd", "create_view", False, None, 4, 7),
    ]


def test_aggregates_depend_on_the_table_its_filter_and_its_groups():
    lineage = trace_lineage("""
        create view vSal as
        SELECT a.deptno "Department", a.num_emp/b.total_count "Employees",
               a.sal_sum/b.total_sal "Salary"
        FROM (SELECT deptno, COUNT() num_emp, SUM(SAL) sal_sum
              FROM scott.emp Where city = 'NYC' GROUP BY deptno) a,
             (SELECT COUNT() total_count, SUM(sal) total_sal FROM scott.emp Where city = 'NYC') b
    """)
    steps = {edge for edge in written(lineage.edges.rows()) if "_sal" in edge or "sal_" in edge}
    assert steps == {
        *("a.sal_sum>vsal.salary", "b.total_sal>vsal.salary", "scott.emp.sal>a.sal_sum"),
        *("scott.emp>a.sal_sum:fdr", "scott.emp.city>a.sal_sum:fdr"),
        *("scott.emp.deptno>a.sal_sum:fdr", "scott.emp.sal>b.total_sal"),
        *("scott.emp>b.total_sal:fdr", "scott.emp.city>b.total_sal:fdr"),
    }
    assert lineage.end_to_end().filter(target="vsal.salary").drop("target").rows() == [
        ("scott.emp", "fdr"),
        ("scott.emp.city", "fdr"),
        ("scott.emp.deptno", "fdr"),
        ("scott.emp.sal", "fdd"),
    ]


def test_a_case_condition_decides_without_giving_its_value():
    sql = """select case when a.kamut=1 and b.teur IS null then 'no locks'
                         when a.kamut=1 then b.teur else 'locks' end teur
             from tbl a left join TT b on (a.key=b.key)"""
    assert chains(sql) == {
        *("tbl.kamut>result.teur:fddi", "tt.teur>result.teur:fddi", "tt.teur>result.teur"),
        *("tbl.key>result.teur:frd", "tt.key>result.teur:frd"),
    }


@pytest.mark.parametrize(
    ("change", "moves", "ends", "effect"),
    [
        ("rename to", [("t2", "t3", "fdd", "rename_table")], {"t1.c>t4.c"}, "renameTable"),
        (
            "swap with",
            [("t2", "t3", "fdd", "swap_table"), ("t3", "t2", "fdd", "swap_table")],
            {"t1.c>t4.c", "t3>t2"},
            "swapTable",
        ),
    ],
)
def test_a_staging_table_is_followed_under_its_new_name(change, moves, ends, effect):
    lineage = trace_lineage(f"""create table t2 as select c from t1;
alter table t2 {change} t3;
create table t4 as select * from t3;""")
    assert lineage.edges.filter(line=2)[:, :4].rows() == moves
    assert written(lineage.end_to_end().rows()) == ends
    relation = ElementTree.fromstring(lineage.export("xml")).find(f"*[@effectType='{effect}']")
    target, source = relation
    assert (relation.get("type"), target.tag, source.tag) == ("fdd", "target", "source")
    assert (target.get("target_name"), target.get("coordinate")) == ("t3", "2,26")
    assert (source.get("source_name"), source.get("coordinate")) == ("t2", "2,1")


@pytest.mark.parametrize(
    ("sql", "effect"),
    [
        ("select x from s", "select"),
        ("insert into t select x from s", "insert"),
        ("update t set x = s.x from s", "update"),
        ("delete from t where x = 1", "delete"),
        ("merge into t using s on t.k = s.k when matched then update set x = s.x", "merge_update"),
        ("merge into t using s on 1 = 0 when not matched then insert values (x)", "merge_insert"),
        ("merge into t using s on t.k = s.k when matched then delete", "merge_delete"),
        ("create view t as select x from s", "create_view"),
        ("create table t as select x from s", "create_table"),
        ("alter table t rename column a to b", "rename_column"),
    ],
)
def test_each_edge_has_the_effect_of_its_statement(sql, effect):
    assert set(trace_lineage(sql).edges["effect"]) == {effect}


def test_a_chain_takes_the_kind_of_its_last_step_that_is_not_fdd():
    assert chains("""
        create table b as select if(c > 0, v, 0) as v from a where f > 0;
        create table c as select v from b;
        create table d as select k from other where k in (select v from c);
        create table e as select v + 1 as v from c""") == {
        *("a.v>e.v", "a.c>e.v:fddi", "a.f>e.v:frd"),
        *("a.v>d.k:frd", "a.c>d.k:frd", "a.f>d.k:frd", "other.k>d.k", "other.k>d.k:frd"),
    }
