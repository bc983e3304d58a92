"""The pages for a table's formula columns, security filter and joins."""

from typing import TYPE_CHECKING

from relnb.errors import SettingError
from relnb.model.declarations import Table
from relnb.widgets.controls import Notice, column, heading, row, set_visible, text_area, text_field
from relnb.widgets.grid import Column, Grid
from relnb.widgets.sides import Sides

if TYPE_CHECKING:
    from relnb.catalog import Catalog


class FormulasPage:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._table = catalog, ""
        notice = Notice()
        columns = [Column("Column"), Column("Formula")]
        self._grid = Grid("formulas", columns, empty="No formula yet.", pick="one", height=5)
        self._name = text_field("Column")
        self._sql = text_area("Formula", placeholder="upper(trim(customer))")
        self._remove = notice.button("Remove Formula", lambda: self._set(None))
        apply = notice.button(
            "Set Formula", lambda: self._set(self._sql.value), button_style="primary"
        )
        form = column(
            heading("A formula column", "A SQL expression over the columns of one row."),
            self._name,
            self._sql,
            row(apply, self._remove),
            classes="card",
        )
        self.widget = column(self._grid, form, notice.widget)
        notice.watch(self._grid, self._fill, "selected")

    def show(self, table: str) -> None:
        self._table = table
        formulas = self._catalog.definition(table).formulas
        self._grid.show({name: [name, sql] for name, sql in formulas.items()})
        set_visible(self._remove, self._grid.selected)

    def _fill(self) -> None:
        name = self._grid.selected or ""
        self._name.value = name
        self._sql.value = self._catalog.definition(self._table).formulas.get(name, "")
        set_visible(self._remove, name)

    def _set(self, sql: str | None) -> None:
        name = self._name.value.strip() if sql is not None else self._grid.selected
        if not name or (sql is not None and not sql.strip()):
            raise SettingError("A formula needs a column name and an expression.")
        self._catalog.set_formula(self._table, name, sql and sql.strip())


class FilterPage:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._table = catalog, ""
        self._notice = notice = Notice()
        self._sql = text_area("Filter", placeholder="region = :region")
        form = column(
            heading("Security filter", "Each :name takes its value from the catalog's variables."),
            self._sql,
            row(notice.button("Set Filter", self._set, button_style="primary")),
            classes="card",
        )
        self.widget = column(form, notice.widget)

    def show(self, table: str) -> None:
        self._table = table
        self._sql.value = self._catalog.definition(table).security_filter or ""

    def _set(self) -> None:
        sql = self._sql.value.strip() or None
        self._catalog.define(self._table, security_filter=sql)
        self._notice.say("The filter applies to every read." if sql else "All rows show.")


class JoinsPage:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._table = catalog, ""
        self._notice = notice = Notice()
        columns = [Column("Join", "choice"), Column("Relation")]
        self._grid = Grid("joins", columns, empty="No join yet.", pick="one", height=5)
        self._sides = Sides(self._describe, notice)
        self._remove = notice.button("Remove Join", self._remove_join)
        add = notice.button(
            "Add Join", lambda: catalog.add_join(*self._sides.chosen()), button_style="primary"
        )
        form = column(
            heading("Add a join", "An analysis of the catalog tests each join as a relation."),
            self._sides.widget,
            row(add, *self._sides.buttons, self._remove),
            classes="card",
        )
        self.widget = column(self._grid, form, notice.widget)
        notice.watch(self._grid, lambda: set_visible(self._remove, self._grid.selected), "selected")

    def show(self, table: str) -> None:
        catalog = self._catalog
        joins = {"To a parent": catalog.parent_joins, "From a child": catalog.child_joins}
        self._grid.show(
            {r.id: [way, r.id.replace(" -> ", " → ")] for way in joins for r in joins[way](table)}
        )
        set_visible(self._remove, self._grid.selected)
        with self._notice.catching():
            self._sides.offer({*catalog.names, *catalog.source_tables()})
            if table != self._table:
                self._table = table
                self._sides.start_from(table)

    def _describe(self, name: str) -> Table:
        columns = self._catalog.columns(name).filter("include")
        key = columns.filter(function="key")["name"]
        return Table(name=name, columns=tuple(columns["name"]), key=tuple(key))

    def _remove_join(self) -> None:
        self._catalog.remove_join(self._grid.selected or "")
