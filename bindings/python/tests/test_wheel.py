"""What the wheel installs, and how it goes with the plugin SDK that is also imported as `outform`."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import outform
import pytest
from support import PROJECT, SCRIPTS, command, tree

WHEEL = os.environ["OUTFORM_TEST_WHEEL"]


def test_the_wheel_holds_a_typed_package_and_one_command() -> None:
    assert Path(outform.__file__).is_relative_to(sys.prefix)
    files = importlib.metadata.files("outform")
    assert "outform/py.typed" in map(str, files)
    others = [file.locate().resolve() for file in files if not file.parts[0].startswith("outform")]
    assert others == [SCRIPTS.resolve() / "outform"]
    assert command("--version").split()[-1] == importlib.metadata.version("outform")


def test_the_command_calls_itself_by_its_name() -> None:
    completed = {line.split()[-1] for line in command("completions", "bash").splitlines() if "complete -F" in line}
    assert completed == {"outform"}
    assert "outform plugin test" in command("plugin", "new", "by-status")


def test_a_job_needs_no_path_and_works_in_a_target_directory() -> None:
    install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target=packages", WHEEL]
    subprocess.run([SCRIPTS / "pip", *install], check=True)
    Path("in").write_text("line\n")
    script = "import outform; outform.run('in', 'out')"
    subprocess.run([sys.executable, "-S", "-c", script], env={"PYTHONPATH": "packages"}, check=True)
    assert list(tree("out").values()) == [b"line\n"]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/recipes.md"])
def test_the_examples_in_the_manual_run(page: str) -> None:
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (PROJECT / page).read_text())
    examples = [block for block in blocks if re.search(r"outform\.(write|run)\(", block)]
    shutil.copytree(PROJECT / "examples", "examples")
    printed = subprocess.check_output([sys.executable, "-c", "\n".join(examples)], text=True)
    shown = re.findall(r"(?m)print\(.*\)  # (.*)$", "".join(examples))
    assert printed.splitlines() == shown != []


def test_a_plugin_project_of_the_first_release_builds_with_the_wheel_on_its_path_and_in_its_environment() -> None:
    shutil.copytree(PROJECT / "tests/data/python-project-v1", "by-status")
    activated = os.environ | {"PATH": f"{SCRIPTS}:{os.environ['PATH']}", "VIRTUAL_ENV": sys.prefix}
    subprocess.run(["make", ".venv/installed"], cwd="by-status", env=activated, check=True)
    subprocess.run(["by-status/.venv/bin/pip", "install", "--quiet", "--no-deps", WHEEL], check=True)
    subprocess.run(["make"], cwd="by-status", env=activated, check=True)

    # The build imports the plugin and its SDK, and fails if it gets the wheel's package in place of that.
    assert b"outform:plugin/routing@1.0.0" in Path("by-status/by-status.wasm").read_bytes()
