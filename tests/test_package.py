"""The package as a whole: its names, its import order, and what an installed copy can do."""

import ast
import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig

import pytest

import relnb
from tests.support import ROOT

LAYERS = [
    {"errors", "atomic", "private", "version"},
    {"model"},
    {"schema", "verify"},
    {"sources"},
    {"catalog", "lineage", "reading"},
    {"discover", "load", "export"},
    {"analysis"},
    {"widgets", "demo", "testing"},
    {"cli"},
    {"__main__", "__init__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
HEAVY = {
    "altair",
    "anywidget",
    "httpx",
    "ipywidgets",
    "openpyxl",
    "pandas",
    "sqlalchemy",
    "sqlglot",
}


def imported_parts(node, function=None):
    """Yield the part of relnb that each import names, and the function it stands in."""
    if isinstance(node, ast.ImportFrom) and node.module == "relnb":
        yield from ((alias.name, function) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("relnb."):
        yield node.module.split(".")[1], function
    for child in ast.iter_child_nodes(node):
        yield from imported_parts(
            child, node.name if isinstance(node, ast.FunctionDef) else function
        )


def test_imports_run_one_way():
    backward = []
    for path in sorted((ROOT / "relnb").rglob("*.py")):
        own = path.relative_to(ROOT / "relnb").parts[0].removesuffix(".py")
        for part, function in imported_parts(ast.parse(path.read_text(encoding="utf-8"))):
            shows_itself = function in ("_ipython_display_", "show") and part == "widgets"
            if part != own and LEVEL[part] >= LEVEL[own] and not shows_itself:
                backward.append(f"{path.relative_to(ROOT)} imports {part}")
    assert backward == []


def test_every_public_name_exists_and_every_error_has_the_one_base():
    members = [getattr(relnb, name) for name in relnb.__all__]
    errors = [m for m in members if isinstance(m, type) and issubclass(m, Exception)]
    assert len(errors) > 1
    assert all(issubclass(error, relnb.RelnbError) for error in errors)
    assert {"Analysis", "Catalog", "OData", "check", "load_table", "trace_lineage"} <= set(
        relnb.__all__
    )


def test_a_check_of_files_loads_no_heavy_library():
    script = "import relnb, sys; relnb.check(relnb.demo.files()).export(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert HEAVY & set(loaded.stdout.decode().split()) == set()


def built_wheel(checkout, folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, checkout]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(checkout, folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        subprocess.run(["git", *step], cwd=checkout, check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("packaged", [built_wheel, git_url])
def test_an_installed_copy_runs_outside_the_checkout(packaged, tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("relnb", "notebooks"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, checkout)
    target = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "-t", target, packaged(checkout, tmp_path)], check=True)
    shutil.rmtree(checkout / "relnb")

    # Without `site`, the dependencies are found and the checkout's own installation is not.
    paths = [str(target), sysconfig.get_path("purelib"), *site.getsitepackages()]
    command = [sys.executable, "-S", next(target.glob("[bS]*/relnb*")), "check", "--format=json"]
    done = subprocess.run(
        [*command, target / "relnb" / "demo" / "shop"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
    )
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["relations"][0]["verdict"] == "contradicted"
    shipped = {p.relative_to(target) for p in target.rglob("*")}
    assets = [p for p in (ROOT / "relnb").rglob("*.*") if "__pycache__" not in p.parts]
    assert [p for p in assets if p.relative_to(ROOT) not in shipped] == []
    assert (target / "relnb" / "demo" / "tour.ipynb").is_file()
