import tomllib

import pytest

import relnb
from relnb.cli import main


@pytest.fixture
def exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "exports"
    folder.mkdir()
    (folder / "orders_2024.csv").write_text("id,customer_id,customer_type_id\n1,1,1\n2,2,2\n")
    (folder / "orders_2025.csv").write_text("id,customer_id,customer_type_id\n3,2,1\n4,9,1\n")
    (folder / "customers.csv").write_text("id,name\n1,Ann\n2,Bo\n3,Cy\n")
    return folder


def test_the_written_file_keeps_candidates_until_the_user_declares_them(exports, capsys):
    assert main(["discover", str(exports)]) == 0
    assert "2 found keys and 1 candidate (1 contradicted)" in capsys.readouterr().out
    written = exports.parent / "relnb.toml"

    analysis = relnb.check(exports, written)
    (relation,) = analysis.report.relations
    assert relation.id == "orders(customer_id) -> customers(id)"
    assert (relation.kind, relation.orphans, analysis.report.exit_code()) == ("candidate", 1, 0)

    written.write_text(written.read_text().replace('kind = "candidate"\n', ""))
    assert relnb.check(exports, written).report.exit_code() == 1


def test_an_existing_file_is_replaced_only_on_request(exports, capsys):
    written = exports.parent / "relnb.toml"
    written.write_text("# reviewed")
    assert main(["discover", str(exports)]) == 2
    assert "--force" in capsys.readouterr().err
    assert written.read_text() == "# reviewed"
    assert main(["discover", str(exports), "--force"]) == 0
    assert "[[relations]]" in written.read_text()


def test_what_the_schema_in_use_says_is_kept(exports, capsys):
    (exports / "relnb.toml").write_text('[tables.customers]\nkey = ["id"]\nnull_values = ["-"]\n')
    assert main(["discover", str(exports), "-o", "-"]) == 0
    assert tomllib.loads(capsys.readouterr().out)["tables"]["customers"]["null_values"] == ["-"]


def test_weak_candidates_are_listed_beside_the_schema(exports, capsys):
    assert main(["discover", str(exports), "-o", "-", "--weak"]) == 0
    printed = capsys.readouterr()
    assert len(tomllib.loads(printed.out)["relations"]) == 1
    assert "Left out: orders(customer_type_id) -> customers(id)" in printed.err


def test_finding_nothing_is_no_success(tmp_path):
    (tmp_path / "notes.csv").write_text("text\na\na\n")
    assert main(["discover", str(tmp_path), "-o", str(tmp_path / "out.toml")]) == 2
    assert not (tmp_path / "out.toml").exists()
