import os
import subprocess
import sys

import pytest

from softsensor import errors
from softsensor.cli.main import COMMANDS
from tests.cli.commands import attempt, succeed


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(command):
    assert succeed(command, "--help").startswith(f"Usage: softsensor {command}")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "softsensor", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "polars", "paho", "rich"}


def test_a_command_that_lacks_its_extra_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(errors._EXTRA_MODULES, "history", ("not_installed",))
    result = attempt("replay", __file__, "--config", __file__, "--out", tmp_path)
    assert result.exit_code == 1 and "pip install '.[history]'" in result.output


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "export.csv").write_text("time,Т\n2022-03-27 14:28,538\n", encoding="utf-8")
    command = [sys.executable, "-m", "softsensor", "inspect", tmp_path / "export.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert rb"\u0422" in done.stdout
