import json

import pytest

import relnb
from tests.reading.platform import Platform, refers, rows


@pytest.fixture
def saved(shop, tmp_path):
    path = tmp_path / "analysis.json"
    relnb.check(shop).save(path)
    return path


def test_an_opened_analysis_is_the_saved_one(shop, tmp_path):
    analysis = relnb.Analysis(shop, share_day="30 %", examples=2)
    analysis.add_statement("products", ["category_id"], "categories", ["id"], quote="Always.")
    analysis.dismiss(analysis.candidates()["id"][0]).read().save(shop / "analysis.json")
    opened = relnb.Analysis.open(shop / "analysis.json", shop)
    assert opened.report.relations == analysis.report.relations
    assert opened.report.tables == analysis.report.tables
    assert (opened.settings, opened.journal[-1]) == (analysis.settings, analysis.journal[-1])
    assert opened.candidates().equals(analysis.candidates())
    assert relnb.Analysis(shop).load(shop / "analysis.json").to_dict() == opened.to_dict()


def test_the_schema_travels_with_the_file(shop, saved):
    (shop / "relnb.toml").unlink()
    for opened in (relnb.Analysis.open(saved, shop), relnb.Analysis(shop).load(saved)):
        assert opened.read().show().height == 5


def test_an_opened_analysis_reads_only_what_was_open(tmp_path):
    data = {"a": rows(10, up=int), "b": rows(900, up=int)}
    relations = [refers("a", "up", "a"), refers("b", "up", "b")]
    first, second = Platform(data, relations), Platform(data, relations)
    first.calls_allowed[""] = 4
    relnb.check(first).save(tmp_path / "day1.json")
    opened = relnb.Analysis.open(tmp_path / "day1.json", second)
    assert opened.relations["verdict"].to_list() == ["open", "confirmed"]
    assert opened.read().report.exit_code() == 0
    assert second.asked("a") == 0
    assert opened.report.calls == len(first.ledger) + len(second.ledger)


def test_a_file_of_another_connection_is_refused(saved, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "a.csv").write_text("id\n1\n")
    with pytest.raises(relnb.AnalysisFileError, match="another connection"):
        relnb.Analysis.open(saved, tmp_path / "other")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[]", "no analysis file"),
        (lambda text: text.replace('"confirmed"', '"certain"'), "damaged"),
        (lambda text: json.dumps({"format": 2}), "later version"),
        (lambda text: json.dumps(json.loads(text) | {"analysis": None}), "is a report"),
    ],
)
def test_a_bad_file_is_refused(shop, saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(relnb.AnalysisFileError, match=message):
        relnb.Analysis.open(saved, shop)


def test_a_failed_save_leaves_the_earlier_file(shop, saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(relnb.AnalysisFileError, match="No space"):
        relnb.Analysis(shop).save(saved)
    assert saved.read_bytes() == before
    assert sorted(path.name for path in saved.parent.iterdir()) == ["analysis.json", "shop"]
