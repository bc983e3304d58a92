"""dbt, Frictionless and ODCS documents as schemas, each with its own tool's meaning."""

import json

import pytest
import yaml

import relnb
from relnb.errors import SchemaError
from relnb.model.declarations import Table
from relnb.schema import fit_schema, read_schema

DBT = """
version: 2
sources:
  - name: shop
    schema: raw
    tables:
      - name: people
        identifier: customers
        columns:
          - {name: id, tests: [unique, not_null]}
          - {name: email, tests: [unique]}
models:
  - name: orders
    constraints:
      - {type: primary_key, columns: [id]}
      - {type: foreign_key, columns: [a, b], to: "ref('pairs')", to_columns: [x, y]}
      - {type: check, expression: "id > 0"}
    columns:
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "source('shop', 'people')", field: id}
              config: {where: "state <> 'draft'", error_if: ">=3"}
      - name: Shop Id
        quote: true
        tests:
          - relationships: {to: "ref('other_package', 'shops')", field: '"Id"', severity: warn}
          - relationships: {to: "ref('unused')", field: id, config: {enabled: false}}
          - accepted_values: {values: [1, 2]}
      - name: agent_id
        constraints:
          - {type: foreign_key, expression: "{{ target.schema }}.agents (id)"}
        tests:
          - dbt_utils.relationships_where:
              {to: "ref('staff', v=2)", field: id, to_condition: active}
          - test_name: relationships
            to: ref('recent')
            field: id
            config: {where: "day > '{{ var('start') }}'"}
  - name: pairs
    tests:
      - dbt_utils.unique_combination_of_columns: {combination_of_columns: [x, y]}
    columns:
      - {name: x, tests: [not_null]}
      - {name: y, constraints: [{type: not_null}]}
"""
ODCS = """
apiVersion: v3.1.0
kind: DataContract
schema:
  - id: accounts_tbl
    name: Accounts
    physicalName: tbl_accounts
    properties:
      - {id: n, name: number, physicalName: no_, primaryKey: true, primaryKeyPosition: 2}
      - {id: b, name: bank, primaryKey: true, primaryKeyPosition: 1}
      - name: address
        properties: [{name: zip}]
  - name: users
    quality: [{metric: rowCount}]
    properties:
      - {name: id, unique: true, required: true}
      - {name: bank}
      - {name: account}
      - name: zip
        relationships:
          - to: Accounts.address.zip
          - to: "https://example.com/other.yaml#zips.code"
    relationships:
      - from: [users.bank, users.account]
        to: [schema/accounts_tbl/properties/b, /schema/accounts_tbl/properties/n]
"""


def keys(schema):
    return {name: entry.key for name, entry in schema.tables.items()}


def test_dbt_yaml_in_its_old_and_new_spellings():
    schema = read_schema(yaml.safe_load(DBT))
    assert keys(schema) == {"orders": ("id",), "pairs": ("x", "y"), "raw.customers": ("id",)}
    found = {
        r.id: (r.unique, r.tolerance and (r.tolerance.count, r.tolerance.fraction))
        for r in schema.relations
    }
    assert found == {
        "orders(a, b) -> pairs(x, y)": (True, None),
        "orders(agent_id) -> agents(id)": (True, None),
        "orders(customer_id) -> raw.customers(id) where state <> 'draft'": (False, (2, None)),
        "orders(Shop Id) -> shops(Id)": (False, (None, 1)),
        "orders(agent_id) -> staff_v2(id) among active": (False, None),
    }
    notes = " ".join(schema.notes)
    for untested in ("constraint check", "accepted_values", "(email)", "relationships: orders("):
        assert untested in notes


def test_a_manifest_gives_stored_names_and_leaves_out_ephemeral_models():
    def model(name, **more):
        key = [{"type": "primary_key", "columns": ["id"]}]
        return {
            "resource_type": "model",
            "name": name,
            "schema": "marts",
            "constraints": key,
        } | more

    nodes = {
        "model.shop.orders": model("orders", alias="fct_orders"),
        "model.shop.step": model("step", config={"materialized": "ephemeral"}),
        "test.shop.custom": {"resource_type": "test", "name": "totals_add_up"},
    }
    schema = read_schema({"metadata": {}, "nodes": nodes})
    assert keys(schema) == {"marts.fct_orders": ("id",)}
    assert all(name in " ".join(schema.notes) for name in ("marts.step", "totals_add_up"))


def test_dbt_lets_a_referenced_value_repeat_and_ddl_does_not(tmp_path):
    (tmp_path / "lines.csv").write_text("invoice_id\n1\n")
    (tmp_path / "invoices.csv").write_text("id\n1\n1\n")
    test = {"relationships": {"to": "ref('invoices')", "field": "id"}}
    dbt = {"models": [{"name": "lines", "columns": [{"name": "invoice_id", "tests": [test]}]}]}
    ddl = tmp_path / "keys.sql"
    ddl.write_text("alter table dbo.LINES add foreign key (INVOICE_ID) references dbo.invoices(id)")
    verdicts = [
        relnb.check(tmp_path, s, declared_only=True).report.relations[0].verdict for s in (dbt, ddl)
    ]
    assert verdicts == ["confirmed", "contradicted"]


def test_a_data_contract_by_names_and_by_ids():
    schema = read_schema(yaml.safe_load(ODCS))
    assert keys(schema) == {"Accounts": ("bank", "no_"), "users": ("id",)}
    fitted = fit_schema(schema, {name: Table(name=name) for name in ("tbl_accounts", "users")})
    assert [relation.id for relation in fitted.relations] == [
        "users(zip) -> tbl_accounts(address.zip)",
        "users(bank, account) -> tbl_accounts(bank, no_)",
    ]
    assert "another contract: users(zip)" in " ".join(schema.notes)
    assert "quality rules: users" in " ".join(schema.notes)


def test_a_data_package_finds_its_files_and_its_missing_values(tmp_path):
    (tmp_path / "Staff List.csv").write_text("id,boss\n1,-\n2,1\n3,NULL\n")
    table = {
        "fields": [{"name": "id"}, {"name": "boss"}],
        "primaryKey": "id",
        "missingValues": ["", {"value": "-", "label": "none"}],
        "foreignKeys": [{"fields": "boss", "reference": {"resource": "", "fields": "id"}}],
    }
    package = {"resources": [{"name": "staff", "path": "Staff List.csv", "schema": "staff.yaml"}]}
    (tmp_path / "staff.yaml").write_text(yaml.safe_dump(table))
    (tmp_path / "datapackage.json").write_text(json.dumps(package))
    report = relnb.check(tmp_path, tmp_path / "datapackage.json", declared_only=True).report
    assert [(r.id, r.filled, r.orphans) for r in report.relations] == [
        ("Staff List(boss) -> Staff List(id)", 2, 1)
    ]


@pytest.mark.parametrize(
    ("declared", "source", "expected"),
    [
        (["dbo.ORDERS"], ["orders"], ["orders"]),
        (["sales.orders"], ["orders", "Sales.Orders"], ["Sales.Orders"]),
        (["orders"], ["sales.orders"], ["sales.orders"]),
        (["orders"], ["sales.orders", "old.orders"], ["orders"]),
        (["raw.orders"], ["clean.orders"], ["raw.orders"]),
        (["raw.orders", "clean.orders"], ["orders"], ["raw.orders", "clean.orders"]),
    ],
)
def test_a_foreign_name_is_fitted_only_where_that_is_certain(declared, source, expected):
    key = [{"type": "primary_key", "columns": ["id"]}]
    schema = read_schema({"models": [{"name": name, "constraints": key} for name in declared]})
    assert list(fit_schema(schema, {name: Table(name=name) for name in source}).tables) == expected


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"metadata": {}, "nodes": {"model.a": {"stats": {}}}}, "manifest.json, not catalog.json"),
        ({"models": [{"description": "x"}]}, "'name' is missing"),
        (
            {"models": [{"name": "a", "tests": [{"relationships": None, "to": "b"}]}]},
            "indented below it",
        ),
        (
            {"models": [{"name": "a", "tests": [{"relationships": {"to": "b"}}]}]},
            "'field' is missing",
        ),
        ({"resources": {}}, "'resources' must be a list"),
        ({"resources": [{"name": "a", "schema": "https://example.com/a.json"}]}, "beside it"),
        ({"kind": "DataContract", "apiVersion": "v2.2.2"}, "must be v3"),
        (yaml.safe_load(ODCS.replace("properties/b", "properties/z")), "points to no property"),
        (yaml.safe_load(ODCS.replace("users.bank, ", "")), "differ in number"),
    ],
)
def test_a_broken_document_is_refused(document, message):
    with pytest.raises(SchemaError, match=message):
        read_schema(document)
