"""The made-up books that the demo platform serves, with their planted faults."""

import random

from relnb.demo.store import DemoTable

DIVISIONS = ("north", "south")
REFUSED = ("payslips",)


def books(division: str) -> dict[str, DemoTable]:
    """One division's tables. In the south, two lines have no invoice and one has no product."""
    draw = random.Random(division).randint
    employees = [
        {"id": n, "name": f"Employee {n}", "manager_id": draw(1, n - 1) if n > 1 else None}
        for n in range(1, 13)
    ]
    customers = [
        {"id": n, "name": f"Customer {n}", "employee_id": draw(1, 12)} for n in range(1, 81)
    ]
    products = [{"id": n, "name": f"Product {n}", "price": draw(2, 90)} for n in range(1, 46)]
    invoices = [
        {"id": n, "customer_id": draw(1, 80), "total": draw(20, 4000)} for n in range(1001, 1341)
    ]
    lines = [
        {"id": n, "invoice_id": draw(1001, 1340), "product_id": draw(1, 45), "quantity": draw(1, 9)}
        for n in range(1, 926)
    ]
    payslips = [{"id": n, "employee_id": draw(1, 12)} for n in range(1, 25)]
    if division == "south":
        lines[416]["invoice_id"], lines[702]["invoice_id"] = 1998, 1999
        lines[88]["product_id"] = 46
    return {
        "employees": DemoTable(employees),
        "customers": DemoTable(customers, refers={"employee_id": "employees"}),
        "products": DemoTable(products),
        "invoices": DemoTable(invoices, refers={"customer_id": "customers"}),
        "invoice_lines": DemoTable(lines, refers={"invoice_id": "invoices"}),
        "payslips": DemoTable(payslips, refers={"employee_id": "employees"}),
    }
