import subprocess
import sys
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from relnb.export import render
from relnb.export.html import report_fragment
from tests.export.reports import broken, hostile, large, report, varied
from tests.support import ROOT

SURVIVE_UNTRUSTED = {
    "div",
    "span",
    "table",
    "tr",
    "th",
    "td",
    "details",
    "summary",
    "img",
    "a",
    "br",
}


def parsed(html):
    return BeautifulSoup(html, "html.parser")


@pytest.mark.parametrize("made", [varied(), hostile(), report()])
def test_the_fragment_holds_only_what_an_untrusted_notebook_keeps(made):
    tags = parsed(report_fragment(made)).find_all()
    assert {tag.name for tag in tags} <= SURVIVE_UNTRUSTED
    attributes = {name for tag in tags for name in tag.attrs}
    assert attributes <= {"style", "class", "open", "src", "alt", "href", "rel"}


def test_the_file_needs_nothing_else_and_says_when_and_on_what():
    page = parsed(render(varied(), "html"))
    assert [image["src"][:18] for image in page("img")] == ["data:image/svg+xml"] * 2
    assert not page("script") + page("link")
    assert "exports (files)" in page.text
    assert "2027-01-05 09:00 to 09:02 UTC" in page.text


@pytest.mark.parametrize(
    ("link", "links"),
    [("https://example.com/a?b=1&c", 1), ("javascript:alert(1)", 0), ("data:text/html,x", 0)],
)
def test_only_web_links_become_links(link, links):
    page = parsed(report_fragment(report(broken(link=link))))
    assert [anchor["href"] for anchor in page("a")] == [link] * links
    assert link in page.text


def test_a_large_report_is_cut_in_a_cell_and_whole_in_the_file():
    made = replace(large(), status="reading")
    fragment = report_fragment(made)
    assert len(fragment) < 150_000
    assert "And 190 more" in fragment
    assert "And 1,940 more" in fragment
    assert "column_1999_id" in render(made, "html")


def test_no_chart_library_loads_before_anything_is_read():
    script = (
        "import sys; from tests.export.reports import report, untested\n"
        "from relnb.export.html import report_fragment\n"
        "assert '<img' in report_fragment(report(untested('open'), status='not_started'))\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert not {"altair", "vl_convert"}.intersection(loaded)
