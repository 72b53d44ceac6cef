"""The manual's examples work, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from linklens.cli.main import app
from tests.service import ServiceProcess, traffic, write_traffic
from tests.support import ROOT, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_page([page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_shell_examples_run_against_a_service(tmp_path, sqlite_url):
    program("curl")
    table = traffic(2)
    write_traffic(tmp_path / "traffic.csv", table)
    script = "\n".join(
        block for name in ("http.md", "commands.md") for block in blocks(ROOT / "docs" / name, "sh")
    )

    with ServiceProcess(sqlite_url) as service:
        search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        subprocess.run(
            ["sh", "-ec", script.replace("http://127.0.0.1:8000", service.url)],
            cwd=tmp_path,
            env=os.environ | {"LINKLENS_URL": service.url, "PATH": search_path},
            check=True,
        )

    # Each hour of the file fills six windows.
    assert len((tmp_path / "verdicts.csv").read_text().splitlines()) == 1 + 6 * len(table.times)


@each_page(PAGES)
def test_commands_and_their_options_exist(page):
    text = "\n".join(blocks(page, "sh") + re.findall(r"`(linklens [^`]+)`", page.read_text()))
    for line in re.findall(
        r"(?:^|\$\(|bin/)linklens ([a-z][^\n|)>#]*)", text.replace("\\\n", " "), re.MULTILINE
    ):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


@each_page(PAGES)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@each_page(PAGES)
def test_code_blocks_name_their_language(page):
    """The checks above would pass over one that does not."""
    assert all(re.findall(r"^```(.*)", page.read_text(), re.MULTILINE)[::2])
