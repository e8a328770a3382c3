import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["flagged"]
    assert names["best"].fun < 1e-3


@pytest.mark.parametrize("page", ["engineer", "researcher"])
def test_the_guides_commands_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^malsift (.*)", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE)
    assert commands
    for command in map(str.split, commands):
        assert cli(*command).status == (command[0] == "scan"), command


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
            titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
            assert not heading or heading in [title.lower().replace(" ", "-") for title in titles], (page, target)
