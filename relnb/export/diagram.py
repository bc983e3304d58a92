"""Tables and their relations as SVG.

Colours are attributes, so the file looks right anywhere; the panels restyle it by its classes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relnb.errors import SettingError, suggestion
from relnb.export.diagram_layout import Box, Layout, Orientation, Point, Size
from relnb.export.diagram_style import (
    FONT,
    INK,
    LOOKS,
    MUTED,
    PAPER,
    RED,
    RULE,
    TINT,
    shortened,
    svg_text,
    text_width,
)
from relnb.model.declarations import Columns, Target
from relnb.model.report import RelationResult, Report, TableResult, Verdict
from relnb.model.wording import KEY_VERDICTS, VERDICTS, counted

_HEAD, _ROW, _PADDING = 44, 19, 11
_MOST_COLUMNS = 30
_MOST_LINES = 120
"""Beyond this, the lines of the tables that have the most are counted instead of drawn."""
_HUB_LINES = 12
_SEVERITY = list(VERDICTS)
_ENDS = {
    "one": ("M-6 -4v8", "one"),
    "optional": ("M-5 -4v8M-14 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0", "one or none"),
    "many": ("M-9 0L0 -4M-9 0L0 4", "many"),
    "arrow": ("M-7 -3.5L0 0L-7 3.5", "refers to"),
}


class _Link(NamedTuple):
    """One target of a relation."""

    result: RelationResult
    target: Target

    @property
    def edge(self) -> tuple[str, str]:
        return self.result.table, self.target.table

    @property
    def ends(self) -> tuple[str | None, str]:
        """Crow's feet once the cardinality is known, and an arrow until then."""
        cardinality = self.result.cardinality
        if cardinality is None:
            return None, "arrow"
        if cardinality.shape == "many_to_many":
            return "many", "many"
        start = "one" if cardinality.shape == "one_to_one" else "many"
        return start, "optional" if cardinality.optional else "one"


@dataclass(frozen=True)
class _Card:
    """The box of one table."""

    table: TableResult
    caption: str
    failed: bool
    columns: Columns
    more: int

    @property
    def size(self) -> Size:
        widths = [text_width(shortened(self.table.name), 13), text_width(self.caption, 10.5)]
        widths += [text_width(shortened(column), 11.5) + 26 for column in self.columns]
        rows = len(self.columns) + bool(self.more)
        return round(max(70, *widths)) + 2 * _PADDING, _HEAD + (rows * _ROW + 8 if rows else 0)

    def row_middle(self, column: str) -> float | None:
        if column not in self.columns:
            return None
        return _HEAD + 4 + (self.columns.index(column) + 0.5) * _ROW


def diagram_svg(
    report: Report,
    *,
    keys: bool = False,
    columns: bool = False,
    orientation: Orientation = "LR",
    focus: str | None = None,
) -> str:
    """Draw every table, or the one in `focus` with its neighbours.

    `keys` lists each table's key and referring columns, and `columns` the others too.
    """
    links = [_Link(result, target) for result in report.relations for target in result.targets]
    tables = {name: TableResult(name=name) for link in links for name in link.edge}
    tables |= {table.name: table for table in report.tables}
    if focus is not None:
        if focus not in tables:
            raise SettingError(f"There is no table {focus!r}.{suggestion(focus, tables)}")
        links = [link for link in links if focus in link.edge]
        near = {focus, *(name for link in links for name in link.edge)}
        tables = {name: table for name, table in tables.items() if name in near}
    linked: dict[str, set[str]] = defaultdict(set)
    for link in links:
        linked[link.result.table].update(link.result.columns)
        linked[link.target.table].update(link.target.columns)
    links, undrawn = (links, Counter[str]()) if focus else _without_hubs(links)
    cards = {
        name: _card(tables[name], linked[name], undrawn[name], keys=keys, columns=columns)
        for name in sorted(tables)
    }
    sizes = {name: card.size for name, card in cards.items()}
    layout = Layout(sizes, [link.edge for link in links], orientation)
    lines = _lines(links, cards, layout, at_rows=orientation in ("LR", "RL"))
    boxes = (_draw_card(card, layout.boxes[name], name == focus) for name, card in cards.items())
    legend, width, height = _legend(links, layout)
    label = f"{counted(len(cards), 'table')} and {counted(len(links), 'relation')}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="relnb-diagram" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" font-family="{FONT}" fill="{INK}" '
        f'role="img" aria-label="Diagram of {label}">'
        f'<rect class="paper" width="100%" height="100%" fill="{PAPER}"/>'
        f"{''.join(lines)}{''.join(boxes)}{legend}</svg>"
    )


def _without_hubs(links: list[_Link]) -> tuple[list[_Link], Counter[str]]:
    """Keep a large diagram legible. A contradicted relation is always drawn."""
    edges, hubs = sorted({link.edge for link in links}), set()
    while len(edges) > _MOST_LINES:
        [(hub, lines)] = Counter(name for edge in edges for name in edge).most_common(1)
        if lines < _HUB_LINES:
            break
        hubs.add(hub)
        edges = [edge for edge in edges if hub not in edge]
    drawn, undrawn = [], Counter[str]()
    for link in links:
        if hubs.isdisjoint(link.edge) or link.result.verdict == "contradicted":
            drawn.append(link)
        else:
            undrawn.update(hubs.intersection(link.edge))
    return drawn, undrawn


def _card(
    table: TableResult, linked: set[str], undrawn: int, *, keys: bool, columns: bool
) -> _Card:
    bad_key = table.key_verdict in ("not_unique", "not_filled")
    if table.state == "failed":
        caption = "could not be read"
    elif table.state == "complete":
        caption = counted(table.rows, "row")
    else:
        caption = counted(len(table.columns), "column")
    if bad_key:
        caption += f" · key {KEY_VERDICTS[table.key_verdict].lower()}"
    if undrawn:
        caption += f" · {counted(undrawn, 'line')} not drawn"
    shown = dict.fromkeys([*table.key, *sorted(linked)] if keys or columns else ())
    if columns:
        shown |= dict.fromkeys(table.columns)
    more = max(0, len(shown) - _MOST_COLUMNS)
    failed = bad_key or table.state == "failed"
    return _Card(table, caption, failed, tuple(shown)[:_MOST_COLUMNS], more)


def _draw_card(card: _Card, box: Box, focused: bool) -> str:
    name, width = card.table.name, box.width
    parts = [
        f'<g class="table{" failed" * card.failed}{" focused" * focused}" '
        f'data-table="{svg_text(name)}" '
        f'transform="translate({box.x} {box.y})"><title>{svg_text(name)}</title>'
        f'<rect width="{width}" height="{box.height}" rx="6" fill="{TINT}" '
        f'stroke="{RED if card.failed else RULE}" stroke-width="{2.5 if focused else 1}"/>',
        _text((_PADDING, 19), shortened(name), 13, 'font-weight="600"'),
        _text((_PADDING, 34), card.caption, 10.5, muted=True),
    ]
    if card.columns:
        parts.append(f'<path class="rule" d="M0 {_HEAD}h{width}" stroke="{RULE}"/>')
    y = _HEAD + 17
    for column in card.columns:
        parts.append(_text((_PADDING, y), shortened(column), 11.5))
        if column in card.table.key:
            parts.append(_text((width - _PADDING, y), "key", 9.5, 'text-anchor="end"', muted=True))
        y += _ROW
    if card.more:
        parts.append(_text((_PADDING, y), f"and {card.more:,} more", 10.5, muted=True))
    return "".join(parts) + "</g>"


def _lines(
    links: Sequence[_Link], cards: Mapping[str, _Card], layout: Layout, *, at_rows: bool
) -> Iterator[str]:
    """Relations that would share a line are drawn as the worst of them, and the worst on top."""
    sharing = defaultdict(list)
    for link in sorted(links, key=lambda link: _SEVERITY.index(link.result.verdict)):
        source, target = link.edge
        start = end = None
        if at_rows and source != target and link.result.columns and link.target.columns:
            start = cards[source].row_middle(link.result.columns[0])
            end = cards[target].row_middle(link.target.columns[0])
        sharing[link.edge, start, end].append(link)
    markers = {(link.result.verdict, end) for link in links for end in link.ends if end}
    yield f"<defs>{''.join(_marker(*marker) for marker in sorted(markers))}</defs>"
    for place, group in reversed(sharing.items()):
        route, worst = layout.route(*place), group[0]
        verdict = worst.result.verdict
        ends = "".join(
            f' marker-{side}="url(#relnb-{verdict}-{end})"'
            for side, end in zip(("start", "end"), worst.ends, strict=True)
            if end
        )
        title = "\n".join(
            f"{VERDICTS[link.result.verdict]}: {shortened(link.result.id, 200)}" for link in group
        )
        yield (
            f'<g class="relation" data-relation="{svg_text(shortened(worst.result.id, 200))}">'
            f"<title>{svg_text(title)}</title>{_stroke(route.path, verdict, ends)}"
            f"{_badge(route.middle, verdict, len(group))}</g>"
        )


def _marker(verdict: Verdict, end: str) -> str:
    return (
        f'<marker id="relnb-{verdict}-{end}" orient="auto-start-reverse" overflow="visible" '
        f'markerUnits="userSpaceOnUse">{_end(end, LOOKS[verdict].colour)}</marker>'
    )


def _end(end: str, colour: str) -> str:
    return f'<path d="{_ENDS[end][0]}" fill="none" stroke="{colour}" stroke-width="1.3"/>'


def _stroke(path: str, verdict: Verdict, ends: str = "") -> str:
    look, width = LOOKS[verdict], 2.4 if verdict == "contradicted" else 1.3
    return (
        f'<path d="{path}" fill="none" stroke="{look.colour}" stroke-width="{width}" '
        f'stroke-dasharray="{look.dashes}"{ends}/>'
    )


def _badge(at: Point, verdict: Verdict, relations: int = 1) -> str:
    x, y = map(round, at)
    look = LOOKS[verdict]
    style = 'text-anchor="middle" font-weight="700" fill="#fff"'
    badge = f'<circle cx="{x}" cy="{y}" r="7" fill="{look.colour}"/>'
    badge += _text((x, y + 3.5), look.mark, 9.5, style)
    if relations > 1:
        badge += _text((x + 8, y - 5), f"×{relations}", 9.5, muted=True)
    return badge


def _legend(links: Sequence[_Link], layout: Layout) -> tuple[str, int, int]:
    """What the lines of this diagram mean, and the size of the diagram with that below it."""
    verdicts = {link.result.verdict for link in links}
    ends = {end for link in links for end in link.ends}
    lines = [
        (_stroke("M0 0h40", verdict) + _badge((20, 0), verdict), words)
        for verdict, words in VERDICTS.items()
        if verdict in verdicts
    ]
    stem = f'<path d="M-40 0H0" stroke="{MUTED}"/>'
    feet = [
        (f'<g transform="translate(40 0)">{stem}{_end(end, MUTED)}</g>', words)
        for end, (_, words) in _ENDS.items()
        if end in ends
    ]
    width = max(round(layout.width), 420)
    x, y = 28.0, round(layout.height) + 4
    parts: list[str] = []
    for group in (lines, feet):
        lengths = [62 + text_width(words, 11) for _, words in group]
        needed = sum(lengths)  # A group starts on a new line rather than be split.
        for (sample, words), length in zip(group, lengths, strict=True):
            if parts and x + max(needed, length) > width:
                x, y = 28, y + 22
            text = _text((47, 4), words, 11, muted=True)
            parts.append(f'<g transform="translate({x:.0f} {y})">{sample}{text}</g>')
            x, needed = x + length, 0
    return "".join(parts), width, y + 20


def _text(at: Point, text: str, size: float, style: str = "", *, muted: bool = False) -> str:
    if muted:
        style += f' class="muted" fill="{MUTED}"'
    return f'<text x="{at[0]:g}" y="{at[1]:g}" font-size="{size}" {style}>{svg_text(text)}</text>'
