import sqlite3
from contextlib import closing

import pytest

from relnb.errors import SchemaError
from relnb.schema import read_schema
from tests.support import shared

DUMPS = {
    "postgresql": r"""
        \restrict abc
        ALTER TABLE IF EXISTS ONLY public.lines DROP CONSTRAINT IF EXISTS lines_fk;
        CREATE FUNCTION f() RETURNS void AS $_$ CREATE TABLE no (a int REFERENCES no2); ' $_$;
        CREATE TABLE public.invoices (id integer NOT NULL, path text DEFAULT 'C:\', tags text[]);
        CREATE UNLOGGED TABLE public.lines (invoice_id integer, n numeric(10,2));
        COMMENT ON TABLE public.lines IS 'ALTER TABLE x ADD PRIMARY KEY (y)';
COPY public.invoices (id) FROM stdin;
1	it's (open
\.
        ALTER TABLE ONLY public.invoices ADD CONSTRAINT invoices_pkey PRIMARY KEY (id);
        ALTER TABLE ONLY public.lines
            ADD CONSTRAINT lines_fk FOREIGN KEY (invoice_id)
            REFERENCES public.invoices(id) NOT VALID;
        GRANT REFERENCES ON TABLE public.lines TO reader;
    """,
    "mysql": r"""
        /*!40101 SET NAMES utf8 */;
        # it's a comment
        DROP TABLE IF EXISTS `lines`;
        CREATE TABLE `lines` (
          `invoice_id` int COMMENT 'the invoice\'s id, PRIMARY KEY', `references` text,
          KEY `i` (`invoice_id`),
          CONSTRAINT `f` FOREIGN KEY (`invoice_id`) REFERENCES `invoices` (`id`) ON DELETE CASCADE
        ) ENGINE=InnoDB;
        CREATE TABLE `invoices` (`id` int, PRIMARY KEY USING BTREE (`id`(10))) ENGINE=InnoDB;
        INSERT INTO `invoices` VALUES ('it\'s (open');
    """,
    "sql server": """
CREATE TABLE [dbo].[invoices]([id] [int] IDENTITY(1,1) NOT NULL,
  CONSTRAINT [PK] PRIMARY KEY CLUSTERED ([id] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY]) ON [PRIMARY]
GO
CREATE TABLE [dbo].[lines]([invoice_id] [int] NULL) ON [PRIMARY]
ALTER TABLE [dbo].[lines] WITH NOCHECK ADD CONSTRAINT [f] FOREIGN KEY([invoice_id])
REFERENCES [shop].[dbo].[invoices] ([id])
GO
ALTER TABLE [dbo].[lines] CHECK CONSTRAINT [f]
GO
    """,
    "oracle": """
        CREATE TABLE invoices (id NUMBER(10) CONSTRAINT pk PRIMARY KEY USING INDEX);
        ALTER TABLE lines ADD (CONSTRAINT f FOREIGN KEY (invoice_id) REFERENCES invoices ENABLE);
    """,
    "by hand": """
        create table if not exists lines (invoice_id int not null references INVOICES, n int);
        create table "invoices" ( -- the customer's
            id integer primary key autoincrement check (id > 0));
    """,
    "sqlite": """
        CREATE TABLE 'invoices' ('id' INTEGER, PRIMARY KEY('id' AUTOINCREMENT));
        CREATE TABLE lines (invoice_id INT, CONSTRAINT c CHECK (1)
            FOREIGN KEY (invoice_id) REFERENCES invoices (id)) STRICT;
    """,
    "sql server, inline": """
        CREATE TABLE invoices (id int IDENTITY(1,1) PRIMARY KEY CLUSTERED CHECK (id > 0))
        CREATE TABLE lines (invoice_id numeric(9) FOREIGN KEY REFERENCES invoices(id))
    """,
    "migrations": """
        create table shop.invoices (id int primary key);
        create table old (id int primary key);
        create table lines (id int, constraint was foreign key (id) references old (id));
        alter table lines drop constraint was, add column invoice_id int references invoices;
        drop table old;
    """,
}


def read(tmp_path, sql):
    (tmp_path / "schema.sql").write_text(sql)
    return read_schema(tmp_path / "schema.sql")


def bare(name):
    return name.rpartition(".")[2]


@pytest.mark.parametrize("dialect", DUMPS)
def test_every_dialect_gives_the_same_keys(tmp_path, dialect):
    schema = read(tmp_path, DUMPS[dialect])
    assert {bare(name): entry.key for name, entry in schema.tables.items()} == {"invoices": ("id",)}
    (found,) = schema.relations
    assert (bare(found.table), found.columns) == ("lines", ("invoice_id",))
    assert (found.ref_table, found.ref_columns) == (*schema.tables, ("id",))
    assert (found.kind, found.unique, schema.notes) == ("stated", True, ())


def test_constraints_without_commas_stay_apart(tmp_path):
    schema = read(
        tmp_path,
        "create table t (a int, b int, primary key (a, b) "
        "foreign key (a) references x (id) foreign key (b) references y (id))",
    )
    assert [relation.id for relation in schema.relations] == ["t(a) -> x(id)", "t(b) -> y(id)"]
    assert schema.tables["t"].key == ("a", "b")


def test_composite_keys_keep_their_order_and_the_rest_is_named(tmp_path):
    schema = read(
        tmp_path,
        '''create table "a ""b""" (x int, y int, code text unique, primary key (y, x));
        create table c (p int, q int, foreign key (q, p) references "a ""b""" match full);
        alter table c rename column p to r;''',
    )
    assert [relation.id for relation in schema.relations] == ['c(q, p) -> a "b"(y, x)']
    notes = " ".join(schema.notes)
    assert all(word in notes for word in ('a "b"(code)', "MATCH FULL", "RENAME"))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("create table a (b int references c)", "primary key of c, which this file does not"),
        ("create table a (b int references c (d, e))", "differ in length"),
        ("create tabel a (b int primary key)", "no CREATE TABLE or ALTER TABLE"),
        ("create table a (b int); altr table a add primary key (b)", "A key stands in a statement"),
        ("create table a (b int references)", "table name is missing"),
        ("create table a (\nb int default 'x)", "line 2 of the SQL has no partner"),
        ("\n\ncreate table a (b int", "line 3 of the SQL has no partner"),
    ],
)
def test_broken_ddl_is_refused(tmp_path, sql, message):
    with pytest.raises(SchemaError, match=message):
        read(tmp_path, sql)


def test_the_keys_of_chinook_are_those_that_sqlite_sees(tmp_path):
    path = shared("datasets", "chinook", "Chinook_Sqlite.sqlite")
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        scripts = database.execute("select sql from sqlite_master where sql is not null").fetchall()
        expected = database.execute(
            'select t.name, k."from", k."table", k."to" '
            "from sqlite_master t, pragma_foreign_key_list(t.name) k"
        ).fetchall()
    schema = read(tmp_path, ";\n".join(sql for (sql,) in scripts))
    found = [(r.table, *r.columns, r.ref_table, *r.ref_columns) for r in schema.relations]
    assert sorted(found) == sorted(expected)
    assert len(found) == len(schema.tables) == 11
