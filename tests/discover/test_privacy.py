"""Nobody has said that the columns of an undocumented folder hold ids, so none is shown."""

import re

import polars as pl
import pytest

import relnb
from relnb.export import FORMATS

CODES = [f"secret{number}x" for number in range(40)]
NUMBERS = list(range(7_654_000, 7_654_040))


def leaks(analysis, saved):
    analysis.save(saved)
    texts = [
        *(analysis.export(form) for form in FORMATS if form != "excel"),
        *(analysis.evidence(relation.id) for relation in analysis.report.relations),
        analysis.candidates(weak=True).write_json(),
        saved.read_text("utf-8"),
    ]
    return re.findall(r"(?i)secret\w*|7,?654,?\d{3}\b", "".join(texts))


def write(folder, **tables):
    folder.mkdir()
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv")
    return folder


def test_no_value_is_in_reasons_examples_or_a_diagnosis(tmp_path):
    folder = write(
        tmp_path / "export",
        vaults={"code": [*CODES, CODES[0]]},
        boxes={"id": [*NUMBERS, NUMBERS[0]]},
        visits={
            "id": [f"secret-visit{number}" for number in range(43)],
            "place": [*CODES, "secret-lost", f" {CODES[1]}", CODES[2].upper()],
            "box_id": [*NUMBERS, 7_654_998, 7_654_999, -1],
        },
    )
    analysis = relnb.check(folder)
    assert [(r.orphans, len(r.examples)) for r in analysis.report.relations] == [(3, 3)] * 2
    assert leaks(analysis, tmp_path / "saved.json") == []


@pytest.mark.parametrize("headless", ["vaults", "visits"])
def test_a_first_row_of_values_is_not_shown_as_column_names(tmp_path, headless):
    folder = write(
        tmp_path / "export",
        vaults={"code": CODES, "kind": [f"secret{letter}" for letter in "ab" + "c" * 38]},
        visits={"place": CODES[:1] + CODES[1:] * 2},
    )
    path = folder / f"{headless}.csv"
    path.write_text(path.read_text().partition("\n")[2])
    analysis = relnb.check(folder)
    table = next(table for table in analysis.report.tables if table.name == headless)
    assert table.state == "failed"
    assert "Put a row of column names above them" in repr(analysis)
    assert not analysis.report.relations
    assert leaks(analysis, tmp_path / "saved.json") == []


def test_a_column_may_be_named_with_a_word_that_its_parent_holds():
    words = ["word", *(f"{a}{b}ing" for a in "bcdfg" for b in "aeiou")]
    frames = {"uses": pl.DataFrame({"word": words * 2}), "lexicon": pl.DataFrame({"entry": words})}
    assert [r.id for r in relnb.check(frames).report.relations] == ["uses(word) -> lexicon(entry)"]
