"""Column lineage as SVG. Colours are attributes; the notebook restyles it by its classes."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from relnb.export.diagram_layout import Box, Layout, Size
from relnb.export.diagram_style import (
    AMBER,
    BLUE,
    FONT,
    GREY,
    INK,
    MUTED,
    PAPER,
    RULE,
    TINT,
    VIOLET,
    shortened,
    svg_text,
    text_width,
)
from relnb.lineage import Lineage
from relnb.lineage.graph import KINDS, Kind, Node
from relnb.model.wording import counted

MOST_LINES = 600
MOST_TABLES = 60
_HEAD, _ROW, _PADDING = 30, 22, 12


class _Look(NamedTuple):
    """The dashes tell kinds apart where colour cannot; the shift keeps them from overlapping."""

    colour: str
    dashes: str
    width: float
    shift: int


_LOOKS: dict[Kind, _Look] = {
    "fdd": _Look(BLUE, "none", 1.7, 0),
    "fddi": _Look(VIOLET, "6 3", 1.3, -4),
    "fdr": _Look(AMBER, "8 3 2 3", 1.1, 4),
    "frd": _Look(GREY, "2 3", 1, 7),
}


class _End(NamedTuple):
    table: str
    column: str
    """Empty for the whole table."""

    @classmethod
    def of(cls, node: Node) -> _End:
        return cls(node.dataset.name, node.column or "")

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


class _Line(NamedTuple):
    source: _End
    target: _End
    kind: Kind


class Drawing(NamedTuple):
    svg: str
    note: str
    """What was left out, if anything."""


def lineage_graph(
    lineage: Lineage,
    *,
    focus: str | None = None,
    kinds: Collection[str] = KINDS,
    steps: bool = False,
) -> Drawing:
    """Draw the columns, with `steps` those of CTEs and subqueries too.

    What lies before and after the column or table in `focus` stands out. In a graph that is too
    large to draw whole, only that is drawn.
    """
    graph = lineage.graph
    edges = (edge[:3] for edge in graph.edges(implied=True)) if steps else graph.table_to_table()
    lines = [_Line(_End.of(s), _End.of(t), kind) for s, t, kind in edges if kind in kinds]
    lines = list(dict.fromkeys(lines))
    followed, picked = lines, None
    if focus:
        table, column = lineage.locate(focus)
        picked = _End(table, column or "")
        sides = [
            {_End.of(found.node) for found in graph.walk(table, column, downstream=downstream)}
            for downstream in (False, True)
        ]
        followed = [line for line in lines if any({*line[:2]} <= side for side in sides)]
    wanted = lines if _first_that_fit(lines) == lines else followed
    drawn = _first_that_fit(wanted)
    steps_and_choices = {n.dataset.name for n in graph.nodes if n.dataset.role != "table"}
    svg = _svg(drawn, set(followed), picked, steps_and_choices - {"result"})
    if len(drawn) == len(wanted):
        return Drawing(svg, "")
    return Drawing(svg, f"Only the first {len(drawn):,} of {len(wanted):,} lines are drawn.")


def _first_that_fit(lines: list[_Line]) -> list[_Line]:
    tables: set[str] = set()
    for count, line in enumerate(lines):
        tables |= {line.source.table, line.target.table}
        if count == MOST_LINES or len(tables) > MOST_TABLES:
            return lines[:count]
    return lines


def _svg(lines: list[_Line], followed: set[_Line], picked: _End | None, passing: set[str]) -> str:
    columns: dict[str, dict[str, int]] = {}
    by_value = sorted(lines, key=lambda line: line.kind != "fdd")
    for table, column in [*(line.target for line in lines), *(line.source for line in by_value)]:
        own = columns.setdefault(table, {})
        if column:
            own.setdefault(column, len(own))
    sizes = {table: _size(table, own) for table, own in columns.items()}
    layout = Layout(sizes, dict.fromkeys((line.source.table, line.target.table) for line in lines))
    lit = {end for line in followed for end in line[:2]} | {picked}
    boxes = "".join(
        _draw_table(table, own, layout.boxes[table], lit, picked, table in passing)
        for table, own in columns.items()
    )
    paths = "".join(
        _draw_line(line, layout, columns, faded=line not in followed)
        for line in sorted(lines, key=lambda line: (line in followed, line.kind == "fdd"))
    )
    width, height = max(round(layout.width) + 24, 700), round(layout.height) + 24
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="relnb-lineage" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" font-family="{FONT}" fill="{INK}" '
        f'role="img" aria-label="Column lineage of {counted(len(columns), "table")}">'
        f'<rect class="paper" width="100%" height="100%" fill="{PAPER}"/>'
        f'<defs>{"".join(map(_arrow, _LOOKS))}</defs>{_legend()}<g transform="translate(0 24)">'
        f"{boxes}{paths}</g></svg>"
    )


def _size(table: str, columns: Collection[str]) -> Size:
    widths = [text_width(shortened(table), 13), *(text_width(shortened(c), 12) for c in columns)]
    return round(max(60, *widths)) + 2 * _PADDING, _HEAD + len(columns) * _ROW + 6 * bool(columns)


def _draw_table(
    table: str,
    columns: Iterable[str],
    box: Box,
    lit: set[_End | None],
    picked: _End | None,
    is_passing: bool,
) -> str:
    def row(column: str, top: int, height: int, style: str) -> str:
        end = _End(table, column)
        tint = 0.28 if end == picked else 0.1 if picked and column and end in lit else 0
        focused = ' class="focused"' * (end == picked)
        faded = ' opacity=".45"' if picked and column and end not in lit else ""
        return (
            f'<g data-column="{svg_text(str(end))}"{focused}{faded}>'
            f'<title>{svg_text(str(end))}</title><rect x="1" y="{top}" width="{box.width - 2}" '
            f'height="{height}" rx="4" fill="{BLUE}" fill-opacity="{tint}"/>'
            f'<text x="{_PADDING}" y="{top + height / 2 + 4.5}" {style}>'
            f"{svg_text(shortened(column or table))}</text></g>"
        )

    rows = [
        row(name, _HEAD + 3 + i * _ROW, _ROW, 'font-size="12"') for i, name in enumerate(columns)
    ]
    rule = f'<path class="rule" d="M0 {_HEAD}h{box.width}" stroke="{RULE}"/>' * bool(rows)
    dashes = ' stroke-dasharray="4 3"' * is_passing
    head = row("", 1, _HEAD - 2, 'font-size="13" font-weight="600"')
    return (
        f'<g class="table" transform="translate({box.x} {box.y})"><rect width="{box.width}" '
        f'height="{box.height}" rx="6" fill="{TINT}" stroke="{RULE}"{dashes}/>'
        f"{head}{rule}{''.join(rows)}</g>"
    )


def _draw_line(line: _Line, layout: Layout, columns: dict[str, dict[str, int]], faded: bool) -> str:
    source, target, kind = line
    start, end = (
        _LOOKS[kind].shift
        + (_HEAD + 3 + (columns[table][column] + 0.5) * _ROW if column else _HEAD / 2)
        for table, column in (source, target)
    )
    if source.table == target.table:
        box = layout.boxes[source.table]
        gap = 5 if start == end else 0
        drop = end - start + 2 * gap
        path = f"M{box.x + box.width} {box.y + start - gap}c30 0 30 {drop} 0 {drop}"
    else:
        path = layout.route((source.table, target.table), start, end).path
    title = svg_text(f"{source} → {target}: {kind}, {KINDS[kind]}")
    state = 'class="line faded" opacity=".14"' if faded else 'class="line"'
    return f'<g {state} data-kind="{kind}"><title>{title}</title>{_stroke(path, kind)}</g>'


def _stroke(path: str, kind: Kind) -> str:
    look = _LOOKS[kind]
    return (
        f'<path d="{path}" fill="none" stroke="{look.colour}" stroke-width="{look.width}" '
        f'stroke-dasharray="{look.dashes}" marker-end="url(#relnb-{kind})"/>'
    )


def _arrow(kind: Kind) -> str:
    return (
        f'<marker id="relnb-{kind}" orient="auto" overflow="visible" markerUnits="userSpaceOnUse">'
        f'<path d="M-6 -2.6L0 0L-6 2.6z" fill="{_LOOKS[kind].colour}"/></marker>'
    )


def _legend() -> str:
    x, parts = 28.0, []
    for kind, words in KINDS.items():
        parts.append(
            f'<g transform="translate({x:.0f} 22)">{_stroke("M0 0h30", kind)}'
            f'<text x="36" y="4" font-size="11" class="muted" fill="{MUTED}">'
            f"{kind}: {words}</text></g>"
        )
        x += 44 + text_width(f"{kind}: {words}", 11)
    return "".join(parts)
