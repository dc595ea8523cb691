import os
import subprocess
import sys
import venv

import pytest
import sqlite_flamegraph as fg


def run(*command, cwd, **variables):
    environment = {**os.environ, "MAKEFLAGS": "", **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=cwd, env=environment, text=True, **pipes)


@pytest.fixture(scope="module")
def sdist(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    built = run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", folder, cwd=root)
    assert built.returncode == 0, built.stdout
    return folder / f"sqlite_flamegraph-{fg.__version__}.tar.gz"


def build_wheel(sdist, folder, **variables):
    options = ["--no-deps", "--no-build-isolation", "--no-cache-dir"]
    return run(sys.executable, "-m", "pip", "wheel", *options, sdist, cwd=folder, **variables)


def test_the_sdist_builds_a_wheel_that_works_in_a_clean_environment(sdist, tmp_path):
    built = build_wheel(sdist, tmp_path, CFLAGS="-O0")
    assert built.returncode == 0, built.stdout
    [wheel] = tmp_path.glob("sqlite_flamegraph-*-py3-none-linux_*.whl")
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    installed = run(sys.executable, "-m", "pip", "--python", python, "install", wheel, cwd=tmp_path)
    assert installed.returncode == 0, installed.stdout
    code = """if True:
        import importlib.resources, sqlite_flamegraph as fg
        assert (importlib.resources.files(fg) / "py.typed").is_file()
        print(fg.connect().execute("SELECT flamegraph_folded(?)", (b"a;b 1",)).fetchall())
        import sqlite_flamegraph.dask
    """
    output = run(python, "-c", code, cwd=tmp_path).stdout
    assert "[('a;b 1\\n',)]" in output
    assert "pip install '.[dask]'" in output


def test_missing_c_libraries_are_named(sdist, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\ncase "$*" in *pcre2.h*|*zstd.h*) exit 1;; esac\nexec cc "$@"\n')
    compiler.chmod(0o755)
    built = build_wheel(sdist, tmp_path, CC=str(compiler))
    assert built.returncode != 0
    assert "sudo apt install libpcre2-dev libzstd-dev\n" in built.stdout
