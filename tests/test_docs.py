import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["flagged"]
    assert names["best"].fun < 1e-3
