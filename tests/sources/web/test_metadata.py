"""Tables, keys and relations from `$metadata`, with the quirks of real services."""

import gzip

import pytest

import relnb
from relnb.demo.loopback import Loopback, Response
from relnb.sources.web import OData
from tests.sources.web.support import read
from tests.support import shared


@pytest.fixture
def serve(running):
    """Serves a document, and for any other path the rows that `rows` gives."""

    def serve(document, rows=None):
        def answer(asked):
            if asked.path == "/$metadata":
                return Response(document if isinstance(document, bytes) else document.encode())
            page = rows(asked) if rows and not asked.path.endswith("$count") else None
            return (
                Response(b"", 404)
                if page is None
                else Response({"value": page, "@odata.count": len(page)})
            )

        return running(Loopback(answer)).origin

    return serve


def public(name):
    content = shared("schemas", name).read_bytes()
    return gzip.decompress(content) if name.endswith(".gz") else content


@pytest.mark.parametrize(
    ("name", "sets", "stated", "nested"),
    [
        ("northwind-v2.xml", 26, 9, 0),
        ("northwind-v4.xml", 29, 9, 0),
        ("trippin-v4.xml", 4, 0, 2),
        ("sap-business-partner-v2.xml", 52, 0, 0),
    ],
)
def test_public_documents_load_with_their_counts(serve, name, sets, stated, nested):
    declared = OData(serve(public(name))).declare()
    kinds = [relation.kind for relation in declared.relations]
    assert (len(declared.tables) - nested, kinds.count("stated"), kinds.count("nesting")) == (
        sets,
        stated,
        nested,
    )
    assert all(table.key for table in declared.tables.values())


def test_dataverse_lookups_keep_all_their_targets(serve):
    connection = OData(serve(public("dynamics-crm-v4.xml.gz")))
    relations = {(each.table, *each.columns): each for each in connection.declare().relations}
    types = connection.model.types
    own = (
        navigation
        for entity in types.values()
        for navigation in entity.navigations[
            len(types[entity.ancestors[-1]].navigations) if entity.ancestors else 0 :
        ]
    )
    assert (len(connection.sets), sum(len(navigation.pairs) for navigation in own)) == (237, 1889)
    assert set(map(str, relations["incidents", "_customerid_value"].targets)) == {
        "accounts(accountid)",
        "contacts(contactid)",
    }
    assert set(map(str, relations["accounts", "_ownerid_value"].targets)) == {
        "systemusers(ownerid)",
        "teams(ownerid)",
    }


def document(namespace, types, sets):
    entity_sets = "".join(
        f'<EntitySet Name="{n}" EntityType="{namespace}.{t}"/>' for n, t in sets.items()
    )
    return (
        f'<Edmx Version="4.0"><DataServices><Schema Namespace="{namespace}" Alias="self">'
        f'{"".join(types)}<EntityContainer Name="C">{entity_sets}</EntityContainer>'
        "</Schema></DataServices></Edmx>"
    )


def entity(name, *members, key_type="Edm.Guid"):
    key = f'<Key><PropertyRef Name="id"/></Key><Property Name="id" Type="{key_type}"/>'
    return f'<EntityType Name="{name}">{key}{"".join(members)}</EntityType>'


def column(name, edm="Edm.Guid", more=""):
    return f'<Property Name="{name}" Type="{edm}" {more}/>'


def navigation(name, target, *pairs, contained="true"):
    constraints = "".join(
        f'<ReferentialConstraint Property="{a}" ReferencedProperty="{b}"/>' for a, b in pairs
    )
    attributes = f'Name="{name}" Type="{target}" ContainsTarget="{contained}"'
    return f"<NavigationProperty {attributes}>{constraints}</NavigationProperty>"


NAV_SETS = {name + "s": name for name in ("invoice", "memo", "line", "pdf", "customer", "country")}
BUSINESS_CENTRAL = document(
    "Microsoft.NAV",
    [
        entity("company", *(navigation(n, f"Collection(self.{t})") for n, t in NAV_SETS.items())),
        entity(
            "invoice",
            column("customerId"),
            column("sellToCountry", "Edm.String", 'MaxLength="10"'),
            navigation("customer", "self.customer", ("customerId", "id")),
            navigation("country", "self.country", ("sellToCountry", "id")),
            navigation("lines", "Collection(self.line)", ("id", "documentId")),
            navigation("pdf", "self.pdf", ("id", "parentId")),
        ),
        entity("memo", navigation("pdf", "self.pdf", ("id", "parentId"))),
        entity(
            "line",
            column("documentId"),
            navigation("invoice", "self.invoice", ("documentId", "id")),
        ),
        entity("pdf", column("parentId")),
        entity("customer"),
        entity("country"),
    ],
    {"companies": "company", **NAV_SETS},
)


def test_business_central_relations_run_from_child_to_parent(serve):
    declared = OData(serve(BUSINESS_CENTRAL)).declare()
    assert {relation.id for relation in declared.relations} == {
        "invoices(customerId) -> customers(id)",
        "lines(documentId) -> invoices(id)",
        "pdfs(parentId) -> invoices(id) or memos(id)",
    }
    assert "invoices(sellToCountry)" in declared.notes[0]


@pytest.mark.parametrize("within", ["", "/companies(c1)", "/companies({partition})"])
def test_business_central_tables_are_read_within_a_company(serve, within):
    tables = {
        "/companies": [{"id": "c1"}],
        "/companies(c1)/invoices": [{"id": "a"}, {"id": "b"}],
        "/companies(c1)/lines": [{"id": "l", "documentId": "a"}],
    }
    url = serve(BUSINESS_CENTRAL, lambda asked: tables.get(asked.path)) + within
    source = OData(url, partitions=["c1"] if "{" in within else [])
    (result,) = read(source, include=["lines", "invoices"]).report.relations
    assert (result.verdict, result.filled) == ("confirmed", 1)


def test_a_lookup_with_a_target_that_has_no_table_is_only_counted(serve):
    lookups = (navigation(n, f"self.{n}", ("_who_value", "id"), contained="false") for n in "ab")
    types = [entity("task", column("_who_value"), *lookups), entity("a"), entity("b")]
    (relation,) = (
        OData(serve(document("N", types, {"tasks": "task", "as": "a"}))).declare().relations
    )
    assert (relation.kind, relation.ref_table) == ("textual", "as")


def test_a_composite_constraint_reaches_into_a_complex_type(serve):
    types = [
        f'<ComplexType Name="place">{column("a")}{column("b")}</ComplexType>',
        entity(
            "t",
            column("at", "self.place"),
            navigation("u", "self.u", ("at/a", "id"), ("at/b", "b"), contained="false"),
        ),
        entity("u", column("b")),
    ]
    (relation,) = OData(serve(document("N", types, {"ts": "t", "us": "u"}))).declare().relations
    assert relation.id == "ts(at.a, at.b) -> us(id, b)"


def test_contained_rows_come_with_their_parents_in_the_same_calls(serve):
    types = [
        entity("order", navigation("lines", "Collection(self.line)"), key_type="Edm.Int32"),
        entity("line", column("note"), key_type="Edm.Int32"),
    ]
    seen = []

    def rows(asked):
        seen.append(asked.options.get("$expand"))
        if asked.path == "/orders(1)/lines":
            return [{"id": 3}]
        first = {
            "id": 1,
            "lines": [{"id": 1}, {"id": 2}],
            "lines@odata.nextLink": "orders(1)/lines",
        }
        return [first, {"id": 2, "lines": [{"id": 1}]}]

    analysis = relnb.check(
        serve(document("N", types, {"orders": "order"}), rows), declared_only=True
    )
    (result,) = analysis.report.relations
    assert (result.table, result.kind, result.verdict, result.filled) == (
        "orders.lines",
        "nesting",
        "confirmed",
        4,
    )
    assert [table.key_verdict for table in analysis.report.tables] == ["unique", "unique"]
    assert seen == ["lines($select=id)", None]
