"""The stored chapters: fit for nbval, and good pages in a browser."""

import json
import shutil

import pytest

from sgputils.book import catalog, summary
from sgputils.book.records import RECORD, read_notebook
from sgputils.book.render import render
from sgputils.resources import CHAPTERS

NAMES = [*(chapter.name for chapter in catalog.CHAPTERS), *catalog.SUMMARIES]


@pytest.mark.parametrize("name", NAMES)
def test_outputs_are_stored_since_nbval_passes_anything_without_them(name):
    notebook = read_notebook(CHAPTERS / f"{name}.ipynb")
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert len(outputs) > 2
    assert all(RECORD in output.get("data", {}) for output in outputs)
    assert "NBVAL" not in json.dumps(notebook).upper()


def test_every_published_figure_with_a_tolerance_holds():
    rows = summary.replication(None)
    assert set(rows["source"]) == {
        "Lockwood and Castellano",
        "Marland, Wells, Sireci and Castellano",
        "Betebenner",
    }
    assert list(rows["figure"][rows["holds"].eq(False)]) == []
    assert rows["figure"].is_unique


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
def test_pages_typeset_their_maths_fit_a_phone_and_fetch_nothing(tmp_path):
    from playwright.sync_api import sync_playwright

    render(CHAPTERS, CHAPTERS, tmp_path / "html")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    fetched, faults = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        tab.route("http*://**", lambda route: (fetched.append(route.request.url), route.abort()))
        tab.on("requestfailed", lambda request: faults.append(request.url))
        tab.on("pageerror", lambda error: faults.append(error.message))
        for page in sorted((tmp_path / "html" / "chapters").glob("*.html")):
            tab.goto(page.as_uri())
            tab.evaluate("window.MathJax?.startup?.promise")
            assert tab.locator(".math").count() == tab.locator(".math:has(svg)").count(), page.name
            assert not tab.locator("[data-mjx-error], .math [fill=red]").count(), page.name
            assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page.name
            if page.stem == "model":
                assert tab.locator(".math svg").count() > 10
    assert (fetched, faults) == ([], [])
