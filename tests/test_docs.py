"""The manual's examples run, its links lead somewhere, and its reference is current."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import truing
from tests import reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return page.relative_to(ROOT).as_posix()


def runnable(page):
    return [
        (language, options.strip(), code)
        for language, options, code in BLOCK.findall(page.read_text(encoding="utf-8"))
        if "file=" in options or (language in ("python", "sh") and "no-run" not in options)
    ]


def run_shell(code, cli):
    """Run plain `truing` lines in this process, which is quicker, and anything else in bash."""
    lines = (
        [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]
        if not re.search(r"[|<>$;&]", code)
        else None
    )
    if lines is None or any(words and words[0] != "truing" for words in lines):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        subprocess.run(
            ["bash", "-ec", code], check=True, env=os.environ | {"PATH": path}, timeout=120
        )
        return
    for words in filter(None, lines):
        cli(*(match for word in words[1:] for match in sorted(glob.glob(word)) or [word]))  # noqa: PTH207


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=name)
def test_the_examples_run(page, examples, tmp_path, monkeypatch, cli):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, options, code in runnable(page):
        if options.startswith("file="):
            Path(options.removeprefix("file=")).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, name(page), "exec"), namespace)
        else:
            run_shell(code, cli)


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], {ROOT / "README.md"}
    for page in PAGES:
        text = BLOCK.sub("", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name(page)}: {path}#{anchor}")
    assert broken == []
    assert [name(page) for page in PAGES if page not in linked] == []


def test_the_reference_is_current():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run python -m tests.reference"


def test_the_readme_quotes_what_the_report_says(examples):
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    quoted = " ".join(line[2:] for line in lines if line.startswith("> "))
    said = str(truing.evaluate(examples / "messages.csv", max_error="2%"))
    assert quoted.startswith("Automate")
    assert quoted in " ".join(said.split())
