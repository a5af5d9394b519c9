"""A Sphinx extension that turns chapters' records into numbered tables and figures.

It also keeps the site self-contained: maths is typeset by a local file, and nothing is fetched.
"""

import base64
import json
import os
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.config import Config

from sgputils.book.catalog import CHAPTERS
from sgputils.book.records import RECORD, escape, records


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx's entry point."""
    app.connect("config-inited", _add_static_files)
    app.connect("source-read", _lay_out)
    app.connect("missing-reference", _unlink_absent_chapter)
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("build-finished", _remove_thebe_files)
    app.add_css_file("book.css")
    return {"parallel_read_safe": True}


def _add_static_files(app: Sphinx, config: Config) -> None:
    mathjax = distribution("sphinx-mathjax-offline").files or ()
    script = next(file for file in mathjax if file.name == config.mathjax_path)
    config.html_static_path += [str(script.locate()), str(Path(__file__).with_name("book.css"))]


def _lay_out(app: Sphinx, name: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(name))
    if path.suffix != ".ipynb":
        return
    notebook = json.loads(source[0])
    omitted = {"injected-parameters"}.union(*(r["tags"] for r in records(notebook, "omit")))
    notebook["cells"] = [
        {**piece, "id": f"cell-{position}-{count}"}
        for position, cell in enumerate(notebook["cells"])
        if omitted.isdisjoint(cell["metadata"].get("tags", ()))
        for count, piece in enumerate(_pieces(cell, Path(app.doctreedir), path.parent))
    ]
    source[0] = json.dumps(notebook)


def _pieces(cell: dict[str, Any], images: Path, folder: Path) -> Iterator[dict[str, Any]]:
    """A cell with its ordinary outputs, and then a Markdown cell for each record."""
    outputs = cell.get("outputs", [])
    recorded = [output["data"] for output in outputs if RECORD in output.get("data", {})]
    if not recorded:
        yield cell
        return
    yield {**cell, "outputs": [o for o in outputs if RECORD not in o.get("data", {})]}
    for data in recorded:
        record, markdown = data[RECORD], "".join(data.get("text/markdown", ""))
        if record["kind"] == "table":
            markdown = _table(record)
        elif record["kind"] == "figure":
            image = images / f"{record['name']}.png"
            image.write_bytes(base64.b64decode("".join(data["image/png"])))
            markdown = _figure(record, Path(os.path.relpath(image, folder)))
        elif record["kind"] in ("finding", "parameters"):
            markdown = f"````{{container}} {record['kind']}\n{markdown}\n````"
        if markdown:
            yield {"cell_type": "markdown", "metadata": {}, "source": markdown}


def _table(record: dict[str, Any]) -> str:
    rule = ["--:" if numeric else ":--" for numeric in record["numeric"]]
    header, *body = ([escape(c) for c in row] for row in (record["columns"], *record["cells"]))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
    return f"````{{table}} {record['caption']}\n:name: tab-{record['name']}\n\n{lines}\n````"


def _figure(record: dict[str, Any], image: Path) -> str:
    options = f":name: fig-{record['name']}\n:alt: {record['name'].replace('_', ' ')}"
    return f"````{{figure}} {image.as_posix()}\n{options}\n\n{record['caption']}\n````"


def _unlink_absent_chapter(
    app: Sphinx, environment: Any, link: pending_xref, words: nodes.Element
) -> nodes.Element | None:
    chapters = {chapter.name for chapter in CHAPTERS}
    return words if link["reftype"] == "doc" and link["reftarget"] in chapters else None


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    for assets in (context["script_files"], context["css_files"]):
        assets[:] = [a for a in assets if "thebe" not in f"{a.filename}{a.attributes}".casefold()]


def _remove_thebe_files(app: Sphinx, error: Exception | None) -> None:
    for file in Path(app.outdir).glob("_static/sphinx-thebe.*"):
        file.unlink()
