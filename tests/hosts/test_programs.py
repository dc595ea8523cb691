"""The library in the sqlite3 shell, in Node and in a C program."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build" / "tools"
DEMO = "tests/data/demo.perf.txt"


def output(*command, **arguments):
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_newest_shell(tmp_path):
    shell = TOOLS / "sqlite" / "bin" / "sqlite3"
    if not shell.exists() and not shutil.which("micromamba"):
        pytest.skip("the newest sqlite3 shell is installed with micromamba, which is missing")
    script = f"""
.load build/flamegraph
PRAGMA trusted_schema = OFF;
SELECT flamegraph_import('{DEMO}', 'demo');
CREATE VIEW hottest AS SELECT name, self_samples FROM flamegraph_top('demo') LIMIT 1;
SELECT * FROM hottest;
SELECT sum(count) FROM experimental_flamegraph('perf');
SELECT samples FROM flamegraph_info(readfile('{DEMO}'));
SELECT writefile('{tmp_path}/demo.svg', flamegraph_svg('demo')) > 0;
"""
    printed = output(shell, "-bail", "-list", "-noheader", tmp_path / "p.db", input=script)
    assert printed.split() == ["demo", "find_entry|80", "265", "265", "1"]
    assert "find_entry" in (tmp_path / "demo.svg").read_text()


def test_better_sqlite3():
    script = """
      const Database = require('better-sqlite3');
      const db = new Database(':memory:');
      db.loadExtension('build/flamegraph');
      const reports = [];
      db.function('report', (done, total) => { reports.push(done / total); });
      db.prepare(`SELECT flamegraph_import(?, 'demo', '{"progress": "report"}')`).get(process.argv[1]);
      const top = db.prepare('SELECT name, self_samples FROM flamegraph_top(?, ?)')
        .get('demo', JSON.stringify({metric: 'samples'}));
      const blob = db.prepare("SELECT flamegraph_pprof('demo')").pluck().get();

      const safe = new Database(':memory:');
      safe.loadExtension('build/flamegraph', 'sqlite3_flamegraph_safe_init');
      const svg = safe.prepare('SELECT flamegraph_svg(?)').pluck().get(blob);
      let refusal;
      try { safe.prepare("SELECT flamegraph_read('x')"); } catch (error) { refusal = error.message; }
      db.close();
      console.log(JSON.stringify([top, reports.at(-1), svg.includes('find_entry'), refusal]));
    """
    environment = {**os.environ, "NODE_PATH": str(TOOLS / "node_modules")}
    assert json.loads(output("node", "-e", script, DEMO, env=environment)) == [
        {"name": "find_entry", "self_samples": 80},
        1,
        True,
        "no such function: flamegraph_read",
    ]


def test_static_linking(tmp_path):
    output("make", "-j2", "static")
    libraries = output("make", "-s", "--no-print-directory", "print-libs").split()
    program = tmp_path / "embed"
    inputs = ["tests/hosts/embed.c", "build/libflamegraph.a", "-lsqlite3", *libraries]
    output("cc", "-Wall", "-Werror", "-Iinclude", "-o", program, *inputs)
    assert "flamegraph" not in output("ldd", program)
    version, *hottest = output(program, DEMO).split()
    assert f'"{version}"' in (ROOT / "include" / "flamegraph.h").read_text()
    assert hottest == ["find_entry", "80"]
