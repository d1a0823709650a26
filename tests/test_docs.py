import re
import subprocess
import sys

import pytest
import yaml

from support import ROOT, resolve

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIGS = [
    pytest.param(block, id=page.name)
    for page in PAGES
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


def test_the_settings_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "docs/settings.py"], encoding="utf-8")
    assert page == (ROOT / "docs/settings.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("block", CONFIGS)
def test_configs_in_the_docs_are_valid(block):
    assert resolve({"name": "x"} | yaml.safe_load(block)).recipes


def test_the_benchmarks_start():
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--help"], cwd=ROOT, capture_output=True
    )
    assert result.returncode == 0, result.stderr
