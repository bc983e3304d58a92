"""Writes the `$filter` of an OData query."""

from collections.abc import Mapping, Sequence

from relnb.model.declarations import Columns
from relnb.sources.connection import Unsupported
from relnb.sources.web.edm import Property
from relnb.sources.web.question import Values

_PLAIN = {"Edm.Byte", "Edm.SByte", "Edm.Int16", "Edm.Int32", "Edm.Boolean"}
_RANGES = {"Edm.Byte": (0, 2**8), "Edm.SByte": (-(2**7), 2**7)}
_RANGES |= {f"Edm.Int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (16, 32, 64)}
_FORMS = {
    2: {
        **dict.fromkeys(_PLAIN, "{}"),
        "Edm.Int64": "{}L",
        "Edm.Decimal": "{}M",
        "Edm.Double": "{}d",
        "Edm.Single": "{}f",
        "Edm.Guid": "guid'{}'",
        "Edm.DateTime": "datetime'{}'",
        "Edm.DateTimeOffset": "datetimeoffset'{}Z'",
        "Edm.String": "'{}'",
    },
    4: {
        **dict.fromkeys(_PLAIN | {"Edm.Int64", "Edm.Decimal", "Edm.Double", "Edm.Single"}, "{}"),
        "Edm.Guid": "{}",
        "Edm.Date": "{:.10}",
        "Edm.DateTimeOffset": "{}Z",
        "Edm.String": "'{}'",
    },
}


def path_of(column: str) -> str:
    return column.replace(".", "/")


class Filters:
    """The filters on one entity type. Chained `or` is the form that every version takes."""

    def __init__(self, properties: Mapping[str, Property], version: int) -> None:
        self._properties = properties
        self._forms = _FORMS[version]

    def can_compare(self, columns: Columns) -> bool:
        return all(self._type(column) in self._forms for column in columns)

    def can_hold(self, columns: Columns, value: Values) -> bool:
        """A number outside its column's range would have the whole call refused."""
        ranges = (_RANGES.get(self._type(column)) for column in columns)
        return all(not r or r[0] <= int(text) < r[1] for r, text in zip(ranges, value, strict=True))

    def one_of(self, columns: Columns, values: Sequence[Values]) -> str:
        terms = [self._all(columns, value, "eq") for value in values]
        return " or ".join(f"({term})" if len(columns) > 1 < len(terms) else term for term in terms)

    def from_key(self, columns: Columns, value: Values) -> str:
        """Rows that sort on or after a value."""
        last = len(columns)
        terms = [
            self._all(columns[:count], value[:count], "ge" if count == last else "gt")
            for count in range(1, last + 1)
        ]
        return " or ".join(f"({term})" for term in terms) if last > 1 else terms[0]

    def any_filled(self, columns: Columns) -> str:
        return " or ".join(f"{path_of(column)} ne null" for column in columns)

    def _all(self, columns: Columns, value: Values, last_operator: str) -> str:
        operators = ["eq"] * (len(columns) - 1) + [last_operator]
        return " and ".join(
            f"{path_of(column)} {operator} {self._literal(column, text)}"
            for column, operator, text in zip(columns, operators, value, strict=True)
        )

    def _literal(self, column: str, text: str) -> str:
        if self._type(column) not in self._forms:
            raise Unsupported(f"The column {column} is of a type that relnb cannot filter on.")
        return self._forms[self._type(column)].format(text.replace("'", "''"))

    def _type(self, column: str) -> str:
        return self._properties[column].type if column in self._properties else ""
