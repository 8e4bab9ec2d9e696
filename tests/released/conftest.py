import shutil
from pathlib import Path

import pytest


@pytest.fixture
def lab(tmp_path, home, monkeypatch):
    """Works in a copy of the released files, whose `home` folder is SPINCOUNT_HOME."""
    shutil.copytree(Path(__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    assert home == tmp_path / "home"
    monkeypatch.chdir(tmp_path)
    return tmp_path
