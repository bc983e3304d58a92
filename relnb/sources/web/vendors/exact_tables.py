"""The main tables of Exact Online, and how they refer to each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from relnb.model.declarations import Relation

_REFERENCE = "https://start.exactonline.nl/docs/HlpRestAPIResourcesDetails.aspx?name="


@dataclass(frozen=True)
class ExactTable:
    """A table. A target is a table's name for its key, or `Table.Column` for a code."""

    path: str
    key: str = "ID"
    sync: str | None = None
    bulk: str | None = None
    stated: dict[str, str] = field(default_factory=dict)
    """Columns whose target Exact's reference page of this table names."""
    likely: dict[str, str] = field(default_factory=dict)
    """Columns whose target only their name and use suggest."""
    part: Literal["header", "line"] | None = None
    """Which rows of its Sync table are this table's, where that holds both kinds."""


TABLES = {
    "Accounts": ExactTable(
        "crm/Accounts",
        sync="CRM/Accounts",
        bulk="CRM/Accounts",
        stated={
            **dict.fromkeys(["Parent", "InvoiceAccount", "Reseller"], "Accounts"),
            **dict.fromkeys(["GLAccountPurchase", "GLAccountSales", "GLAP", "GLAR"], "GLAccounts"),
            "MainContact": "Contacts",
        },
        likely={"Accountant": "Accounts"},
    ),
    "Contacts": ExactTable(
        "crm/Contacts", sync="CRM/Contacts", bulk="CRM/Contacts", stated={"Account": "Accounts"}
    ),
    "Addresses": ExactTable(
        "crm/Addresses",
        sync="CRM/Addresses",
        bulk="CRM/Addresses",
        stated={"Account": "Accounts", "Contact": "Contacts", "Warehouse": "Warehouses"},
    ),
    "GLAccounts": ExactTable(
        "financial/GLAccounts", sync="Financial/GLAccounts", bulk="Financial/GLAccounts"
    ),
    "Journals": ExactTable(
        "financial/Journals",
        stated=dict.fromkeys(["GLAccount", "PaymentInTransitAccount"], "GLAccounts"),
    ),
    "TransactionLines": ExactTable(
        "financialtransaction/TransactionLines",
        sync="Financial/TransactionLines",
        bulk="Financial/TransactionLines",
        stated={
            "Account": "Accounts",
            "GLAccount": "GLAccounts",
            "Item": "Items",
            "JournalCode": "Journals.Code",
        },
    ),
    "SalesInvoices": ExactTable(
        "salesinvoice/SalesInvoices",
        key="InvoiceID",
        sync="SalesInvoice/SalesInvoices",
        bulk="SalesInvoice/SalesInvoices",
        part="header",
        stated={
            **dict.fromkeys(["InvoiceTo", "OrderedBy", "DeliverTo"], "Accounts"),
            **dict.fromkeys(["InvoiceToContactPerson", "OrderedByContactPerson"], "Contacts"),
            "Journal": "Journals.Code",
        },
        likely={"DeliverToAddress": "Addresses", "Warehouse": "Warehouses"},
    ),
    "SalesInvoiceLines": ExactTable(
        "salesinvoice/SalesInvoiceLines",
        sync="SalesInvoice/SalesInvoices",
        bulk="SalesInvoice/SalesInvoiceLines",
        part="line",
        stated={"InvoiceID": "SalesInvoices", "Item": "Items", "GLAccount": "GLAccounts"},
    ),
    "SalesOrders": ExactTable(
        "salesorder/SalesOrders",
        key="OrderID",
        sync="SalesOrder/SalesOrderHeaders",
        bulk="SalesOrder/SalesOrders",
        stated={
            **dict.fromkeys(["InvoiceTo", "OrderedBy", "DeliverTo"], "Accounts"),
            **dict.fromkeys(["InvoiceToContactPerson", "OrderedByContactPerson"], "Contacts"),
            "DeliverToContactPerson": "Contacts",
        },
        likely={"DeliveryAddress": "Addresses", "WarehouseID": "Warehouses"},
    ),
    "SalesOrderLines": ExactTable(
        "salesorder/SalesOrderLines",
        sync="SalesOrder/SalesOrderLines",
        bulk="SalesOrder/SalesOrderLines",
        stated={"OrderID": "SalesOrders", "Item": "Items"},
    ),
    "GoodsDeliveries": ExactTable(
        "salesorder/GoodsDeliveries",
        key="EntryID",
        bulk="SalesOrder/GoodsDeliveries",
        stated={
            "DeliveryAccount": "Accounts",
            "DeliveryAddress": "Addresses",
            "DeliveryContact": "Contacts",
        },
        likely={"Warehouse": "Warehouses"},
    ),
    "Items": ExactTable(
        "logistics/Items",
        sync="Logistics/Items",
        bulk="Logistics/Items",
        stated={
            **dict.fromkeys(["GLCosts", "GLRevenue", "GLStock"], "GLAccounts"),
            "ItemGroup": "ItemGroups",
        },
    ),
    "ItemGroups": ExactTable("logistics/ItemGroups"),
    "Warehouses": ExactTable("inventory/Warehouses"),
    "ItemWarehouses": ExactTable(
        "inventory/ItemWarehouses", stated={"Item": "Items", "Warehouse": "Warehouses"}
    ),
}
_READ_IN_BULK = {"GoodsDeliveries"}
"""Their statements were found on the page of the Bulk table."""


def relations() -> Iterator[Relation]:
    for name, table in TABLES.items():
        page = f"Bulk/{table.bulk}" if name in _READ_IN_BULK else table.path
        for column, target in (table.stated | table.likely).items():
            ref_table, _, code = target.partition(".")
            stated = column in table.stated
            yield Relation(
                table=name,
                columns=(column,),
                ref_table=ref_table,
                ref_columns=(code or TABLES[ref_table].key,),
                kind="stated" if stated else "candidate",
                origin="platform" if stated else "names",
                link=_REFERENCE + page.replace("/", "") if stated else None,
                reasons=() if stated else (f"its name and use suggest {ref_table}",),
            )
