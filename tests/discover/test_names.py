import pytest

from relnb.discover import STRONG
from relnb.discover.names import candidates_from_names
from relnb.model.declarations import Relation, Table


def table(name, columns, key=None, **types):
    columns = tuple(columns.split())
    return Table(name=name, columns=columns, key=tuple(key.split()) if key else (), types=types)


def strong(*tables, declared=()):
    candidates = candidates_from_names({each.name: each for each in tables}, declared)
    return {candidate.id for candidate in candidates if candidate.score >= STRONG}


@pytest.mark.parametrize(
    ("column", "parent", "key"),
    [
        ("customer_id", "customers", "id"),
        ("CUSTOMERID", "Customer", "ID"),
        ("companyId", "tblCompanies", "Id"),
        ("person_id", "people", "id"),
        ("fk_status", "dim_statuses", "status_key"),
        ("address_id_2", "addresses", "id"),
        ("address_id_billing", "addresses", "id"),
        ("ship_to_customer", "customers", "id"),
        ("BillingAddressID", "sales.Address", "AddressID"),
        ("custkey", "customer", "custkey"),
        ("_parentaccountid_value", "accounts", "accountid"),
        ("Kundennummer", "Kunden", "Nummer"),
        ("id_cliente", "clienti", "id"),
        ("straße_id", "STRASSEN", "id"),
        ("код_товара", "товары", "код"),
        ("客户编号", "客户", "编号"),
        ("dept_id", "departments", "id"),
        ("department_id", "dept", "id"),
    ],
)
def test_a_name_points_to_its_table(column, parent, key):
    found = strong(table("things", f"id {column} note", "id"), table(parent, f"{key} text", key))
    assert found == {f"things({column}) -> {parent}({key})"}


@pytest.mark.parametrize(
    "column",
    ["customers", "customer_count", "num_customers", "is_customer", "customer_type_id", "name"],
)
def test_a_name_that_only_mentions_a_table_is_no_candidate(column):
    assert not strong(table("things", f"id {column}", "id"), table("customers", "id name", "id"))


def test_a_prefix_on_every_column_is_set_aside():
    found = strong(table("line", "l_orderkey l_tax"), table("orders", "o_orderkey o_note"))
    assert found == {"line(l_orderkey) -> orders(o_orderkey)"}


def test_a_table_refers_to_itself_only_through_a_role():
    found = strong(table("staff", "id staff_no manager_id", "id"))
    assert found == {"staff(manager_id) -> staff(id)"}


def test_a_shared_key_refers_to_the_table_it_names():
    found = strong(table("users", "user_id", "user_id"), table("profiles", "user_id", "user_id"))
    assert found == {"profiles(user_id) -> users(user_id)"}


def test_a_composite_key_needs_all_its_parts():
    parent = table("orders", "tenant id", "tenant id")
    found = strong(parent, table("lines", "tenant order_id"), table("notes", "order_id"))
    assert found == {"lines(tenant, order_id) -> orders(tenant, id)"}


def test_declared_types_count_for_and_against():
    found = strong(
        table("accounts", "ID", "ID", ID="guid"),
        table("orders", "BillingAccount AccountId", BillingAccount="guid", AccountId="integer"),
    )
    assert found == {"orders(BillingAccount) -> accounts(ID)"}


def test_of_equal_names_the_nearer_table_wins_or_none():
    parents = table("crm.items", "id", "id"), table("erp.items", "id", "id")
    found = strong(*parents, table("erp.lines", "item_id"), table("web.carts", "item_id"))
    assert found == {"erp.lines(item_id) -> erp.items(id)"}


def test_a_declared_column_gets_no_candidate():
    tables = table("lines", "item_id"), table("items", "id", "id"), table("parts", "id", "id")
    stated = Relation(table="lines", columns=("item_id",), ref_table="parts", ref_columns=("id",))
    assert strong(*tables)
    assert not strong(*tables, declared=[stated])


def test_names_without_words_do_no_harm():
    odd = Table(name="…", columns=("", "_", "1", "%", "id"))
    assert not strong(odd, table("2024", "id 7", "id"), Table(name="unread"))
