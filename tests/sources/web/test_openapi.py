"""Tables, keys, paging and relations from an OpenAPI document."""

import json

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.sources.web import Rest
from relnb.sources.web.openapi import read_openapi
from tests.sources.web.support import RestServer, books, outcome, read
from tests.support import shared

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}


def get(schema, parameters=(), **response):
    query = [{"in": "query", "name": name, "schema": TEXT} for name in parameters]
    answer = {"content": {"application/json": {"schema": schema}}, **response}
    return {"parameters": query, "responses": {"200": answer}}


def listing(row, **around):
    return {"properties": {"data": {"items": {"$ref": f"#/components/schemas/{row}"}}, **around}}


def document(parameters=("page",), around=None, **response):
    link = {"operationId": "invoice", "parameters": {"id": "$response.body#/invoice_id"}}
    row = {"properties": {"id": INTEGER}}
    return {
        "openapi": "3.0.0",
        "paths": {
            "/invoices": {"get": get(listing("Invoice", **(around or {})), parameters, **response)},
            "/lines": {"get": get(listing("Line", **(around or {})), parameters, **response)},
            "/invoices/{id}": {"get": {**get(row), "operationId": "invoice"}},
            "/lines/{lineId}": {"get": get(row, links={"invoice": link})},
            "/health": {"get": get({"properties": {"ok": TEXT}})},
        },
        "components": {
            "schemas": {
                "Invoice": row,
                "Line": {
                    "allOf": [{"$ref": "#/components/schemas/Invoice"}],
                    "properties": {
                        "invoice_id": INTEGER,
                        "self": {"$ref": "#/components/schemas/Line"},
                    },
                },
            }
        },
    }


@pytest.mark.parametrize(
    ("paging", "described"),
    [
        ("page", document(["page", "per_page"])),
        ("offset", document(["offset", "limit"])),
        ("link", document([], headers={"Link": {}})),
        ("url", document([], {"paging": {"properties": {"next": {"format": "uri"}}}})),
        ("cursor", document(["cursor"], {"paging": {"properties": {"after": TEXT}}})),
    ],
)
def test_a_platform_is_read_from_its_own_document(running, clock, paging, described):
    server = running(RestServer(books(), paging))
    server.interfere = lambda asked: asked.path == "/openapi.json" and Response(described)
    analysis = read(Rest(server.origin, openapi=f"{server.origin}/openapi.json"), clock=clock)
    assert outcome(analysis) == ("confirmed", 125, 0)
    assert [(t.key, t.key_origin) for t in analysis.report.tables] == [(("id",), "platform")] * 2
    assert [skipped.name for skipped in analysis.report.skipped] == ["/health"]


def test_the_schema_file_names_a_document_beside_it_and_corrects_it(running, clock, tmp_path):
    server = running(RestServer(books(), "link"))
    (tmp_path / "api.json").write_text(json.dumps(document([])))
    (tmp_path / "relnb.toml").write_text(
        '[connection]\nopenapi = "api.json"\nendpoint.paging = "link"'
    )
    assert outcome(read(server.origin, tmp_path / "relnb.toml", clock=clock))[0] == "confirmed"


def test_xero_loads_with_its_keys_lists_and_paging():
    xero = Rest("http://127.0.0.1:9", openapi=shared("schemas", "xero-accounting.yaml"))
    declared = xero.declare()
    invoices, endpoint = declared.tables["Invoices"], xero.endpoints["Invoices"]
    assert invoices.key == ("InvoiceID",)
    assert "Contact.ContactID" in invoices.columns
    assert (endpoint.paging, endpoint.rows, endpoint.look_up) == (
        "page",
        "Invoices",
        {"InvoiceID": "IDs"},
    )
    assert "AccountID" in declared.tables["Invoices.LineItems"].columns
    assert {relation.kind for relation in declared.relations} == {"nesting"}


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{",
        b"a: [",
        b"- 1",
        b"paths: {/a: {get: 1}}",
        b"a: " + b"[" * 100_000,
        b"\xff\xfe\x00",
    ],
    ids=range(7),
)
def test_a_document_that_is_none_is_refused(content):
    with pytest.raises(relnb.SchemaError, match="OpenAPI"):
        read_openapi(content)
