"""Render executed notebooks as a site, with Jupyter Book."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from sgputils.errors import InputError
from sgputils.resources import ROOT


def render(notebooks: Path, source: Path, html: Path) -> None:
    """Render the notebooks in one folder, with the other pages of `source`, into `html`."""
    with TemporaryDirectory(dir=html.parent) as scratch:
        book = Path(scratch)
        hidden = shutil.ignore_patterns(".*")
        pages = shutil.copytree(notebooks, book / "chapters", ignore=hidden)
        for page in (*source.glob("*.md"), *source.glob("*.bib")):
            shutil.copyfile(page, pages / page.name)
        shutil.copyfile(ROOT / "_config.yml", book / "_config.yml")
        (book / "_toc.yml").write_text(_contents({page.stem for page in pages.iterdir()}), "utf-8")
        jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
        done = subprocess.run(
            [*jupyter_book, "build", book, "-W", "-n", "--keep-going", "-q"],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = re.sub(r"\x1b\[[\d;]*m", "", done.stderr.replace(scratch, ""))
            causes = re.findall(r".*(?:WARNING|ERROR|Error).*", log) or [log]
            raise InputError("the pages could not be rendered:\n" + "\n".join(causes[:10]))
        (book / "_build" / "html").rename(html)


def _contents(present: set[str]) -> str:
    """The table of contents, less the chapters that were left out."""
    contents = yaml.safe_load((ROOT / "_toc.yml").read_text("utf-8"))
    for part in contents["parts"]:
        part["chapters"] = [c for c in part["chapters"] if Path(c["file"]).name in present]
    contents["parts"] = [part for part in contents["parts"] if part["chapters"]]
    return yaml.safe_dump(contents)
