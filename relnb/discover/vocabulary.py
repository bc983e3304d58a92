"""Words that mean the same in any schema. They are written without accents, in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID_MARKERS = _words("id key fk pk sk guid uuid sleutel schlussel ид")
"""Words that say a column identifies something, and little else."""

CODE_MARKERS = _words(
    """
    code cd cod codigo codice kod kode koodi no nr num nbr number nummer numero numer nro
    ref reference identifier ident kennung clave chave cle код номер 编号 代码 番号 コード 번호 코드
    """
)
"""Words that mark a key, but also house numbers, postal codes and the like."""

MARKERS = ID_MARKERS | CODE_MARKERS

NUMBER_OF = _words("n no nr num nbr number nummer numero nro")
"""Words that make a count of the plural after them."""

LABELS = _words("name nom nome nombre naam navn namn nazwa title label abbreviation slug symbol")
"""What a natural key is called when it does not repeat the table's name."""

TABLE_DRESSING = _words(
    """
    tbl tb t table tab dim dimension d fact fct f stg raw src ref lookup lkp lu mst
    dataset export all
    """
)
"""Words in a table's name that do not say what a row is."""

TABLE_ENDINGS = _words("header hdr head master list data info set type name code")
"""A table that ends in one of these may go by the words before it."""

GLUED_ENDINGS = _words("stamm tabelle tabel liste master マスタ マスター テーブル 表 信息 信息表")
"""The same, where no space or capital sets them apart."""

BOOKKEEPING = _words("row rec record object entry internal surrogate unique")
"""What any table may call its own id."""

LINKS = _words("of the to de del la le du des da do di der van")

POINTERS = _words("to from")

HIERARCHY = _words(
    """
    parent manager mgr supervisor boss reports report superior mentor father mother spouse
    previous prev next predecessor successor root padre pai pere jefe chef vorgesetzter ouder
    leidinggevende responsable superieur responsabile gerente
    """
)
"""Roles that one row plays for another row of the same table."""

PEOPLE = _words(
    """
    user employee staff person member worker personnel emp benutzer mitarbeiter usuario empleado
    funcionario utilisateur employe utente dipendente gebruiker medewerker
    """
)
"""Tables of people."""

PERSON_ROLES = _words(
    """
    by owner author creator editor assignee assigned reporter approver reviewer manager mgr
    supervisor head leader agent rep representative salesperson clerk sender recipient receiver
    follower friend create write verkoper verkaufer bearbeiter vendeur vendedor venditore
    """
)
"""Roles that a row in a table of people plays for rows anywhere."""

CALENDARS = _words("date day calendar time datum kalender fecha calendario calendrier")

QUANTITIES = _words(
    """
    count cnt total sum avg average min max qty quantity amount amt price cost rate percent pct
    size length height width weight age score rank duration population
    anzahl menge betrag preis aantal bedrag cantidad precio importe quantidade montant prix
    """
)
"""Words that make a column a measure or a flag, whichever table it mentions."""

CLAUSE_WORDS = _words("is has for per at")
"""Words that make a name a statement about what follows: `is_new_customer`, `price_per_item`."""

IRREGULAR_PLURALS = {"people": "person", "children": "child", "men": "man", "indices": "index"}

DIRECTIONS = _words("from origin source src destination dest dst target start end a b old new")
"""Roles that often follow the table's name, as in `country_from`."""

ROW_COUNTERS = _words("unnamed index rownames row level column idx")
"""What a data frame's index is called once it is saved."""

PERIODS = _words(
    """
    q h w fy wk week part chunk batch page jan feb mar apr may jun jul aug sep sept oct nov dec
    january february march april june july august september october november december
    """
)
"""Words that tell the files of one table apart, beside numbers."""
