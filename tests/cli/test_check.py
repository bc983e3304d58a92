import json
from dataclasses import fields

import pytest

import relnb
from relnb.cli import main
from relnb.model.settings import Settings

RELATION = """
[[relations]]
table = "lines"
columns = ["invoice_id"]
ref_table = "invoices"
ref_columns = ["id"]
"""
FILES = {
    "invoices.csv": "id,total\n1,5\n2,6\n",
    "lines.csv": "invoice_id,amount\n1,5\n2,3\n2,3\n",
    "relnb.toml": RELATION,
}
DIRTY = {"lines.csv": "invoice_id,amount\n1,5\n2,3\n3,3\n"}
DAMAGED = {"invoices.csv": "id,total\n1,5\n2,6,7\n"}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None):
        (tmp_path / "data").mkdir(exist_ok=True)
        for name, text in (FILES | (files or {})).items():
            (tmp_path / "data" / name).write_text(text)
        return main(arguments), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("files", "flags", "code"),
    [
        ({}, [], 0),
        (DIRTY, [], 1),
        (DIRTY | {"relnb.toml": RELATION + 'tolerance = { count = 1, reason = "late" }'}, [], 0),
        (DIRTY | {"relnb.toml": RELATION + 'kind = "candidate"'}, [], 0),
        (DIRTY | {"relnb.toml": RELATION + 'kind = "candidate"'}, ["--strict"], 1),
        ({"relnb.toml": '[tables.lines]\nkey = ["invoice_id"]'}, [], 1),
        ({"relnb.toml": ""}, ["--declared-only"], 2),
        ({"relnb.toml": RELATION.replace("invoices", "bills")}, [], 2),
        ({}, ["--share-day", "140"], 2),
        (DAMAGED, [], 3),
        (DAMAGED | {"relnb.toml": RELATION + '[tables.lines]\nkey = ["invoice_id"]'}, [], 1),
    ],
)
def test_exit_codes(run, files, flags, code):
    assert run("check", "data", *flags, files=files)[0] == code


def test_standard_output_holds_the_report_alone(run):
    _, out, _ = run("check", "data", "--format", "json", "--examples", "0", files=DIRTY)
    (relation,) = json.loads(out)["relations"]
    assert (relation["orphans"], relation["examples"]) == (1, [])


def test_an_error_is_one_line_on_standard_error(run):
    code, out, err = run("check", "dtaa")
    assert (code, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(("name", "start"), [("r.json", b"{"), ("r.md", b"#"), ("r.xlsx", b"PK")])
def test_the_output_file_name_chooses_the_format(run, tmp_path, name, start):
    _, out, _ = run("check", "data", "--output", name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert "confirmed" in out


def test_a_finished_analysis_file_is_read_anew_with_its_settings(run, tmp_path):
    assert run("check", "data", "--analysis", "a.json", "--examples", "1")[0] == 0
    assert run("check", "data", "--analysis", "a.json", files=DIRTY)[0] == 1
    assert json.loads((tmp_path / "a.json").read_text())["settings"]["examples"] == 1


def test_several_sources_need_names(run):
    assert run("check", "data", "data")[0] == 2
    _, out, _ = run("check", "a=data/lines.csv", "b=data/invoices.csv", "--format", "json")
    assert [table["name"] for table in json.loads(out)["tables"]] == ["a.lines", "b.invoices"]


def test_show_and_plan(run):
    assert "lines(invoice_id) -> invoices(id)" in run("show", "data")[1]
    assert json.loads(run("plan", "data", "--count-rows", "--format", "json")[1])["rows"] == 5
    assert "5 rows" in run("plan", "data", "--count-rows")[1]


def test_every_setting_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["check", "--help"])
    text = capsys.readouterr().out
    assert [f.name for f in fields(Settings) if f"--{f.name.replace('_', '-')}" not in text] == []


def test_the_demo_finds_its_planted_faults(run):
    code, out, _ = run("demo")
    assert code == 0
    assert out.startswith("2 relations are contradicted and 1 primary key fails.")


def test_a_day_without_room_for_the_description_is_a_pause():
    with relnb.demo.platform(limits={"day": 10}) as platform:
        platform.use(10, "north")
        assert main(["check", platform.url.format(partition="north")]) == 4
