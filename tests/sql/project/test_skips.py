"""tests/conftest.py, in a pytest run of its own: in CI only the listed skips pass."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

TESTS = """
import pytest
@pytest.fixture
def tool(): pytest.skip("no tool")
def test_passes(): pass
def test_listed(): pytest.skip("no tool")
def test_listed_for_another_reason(): pytest.skip("no time")
def test_in_the_body(): pytest.skip("no tool")
def test_in_a_fixture(tool): pass
@pytest.mark.skipif(True, reason="no tool")
def test_marked(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""
LIST = "# A remark.\n\ntest_some.py::test_listed* no tool\n"


@pytest.fixture
def run(tmp_path):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('absent_module')")
    (tmp_path / "list").write_text(LIST)

    def run(allowed, *arguments):
        """The exit status, and what failed."""
        command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", *arguments]
        environment = {**os.environ, "ALLOWED_SKIPS": allowed}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.M))

    return run


def test_without_a_list_any_skip_passes(run):
    assert run("") == (0, set())


def test_every_kind_of_unlisted_skip_fails(run):
    names = "listed_for_another_reason in_the_body in_a_fixture marked expected_to_fail"
    failed = {"test_whole.py", *(f"test_some.py::test_{name}" for name in names.split())}
    assert run("list") == (1, failed)


@pytest.mark.parametrize(("test", "status"), [("listed", 0), ("expected_to_fail", 1)])
def test_one_skip_decides_the_exit_status(run, test, status):
    assert run("list", f"test_some.py::test_{test}")[0] == status


def test_the_list_of_ci_names_only_skips_that_exist():
    lines = (ROOT / ".ci" / "allowed-skips").read_text().splitlines()
    entries = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
    assert 0 < len(entries) <= 5
    for ids, reason in entries:
        assert f'"{reason}"' in (ROOT / ids.split("::")[0]).read_text()
