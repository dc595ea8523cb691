"""The recipes under sql/, read by the sqlite3 shell."""

import subprocess

import pytest
from pictures import SHOP, by_name, heading
from support import EXTENSION, ROOT


@pytest.fixture(params=["imports", "values"])
def run(tmp_path, request):
    def run(recipe, profiles, **parameters):
        commands = [f".load '{EXTENSION}'"]
        for name, content in profiles.items():
            (tmp_path / name).write_bytes(content)
        values = {key: repr(value) for key, value in parameters.items()}
        if request.param == "imports":
            commands += [
                f"SELECT 1 WHERE flamegraph_import('{name}') IS NULL;" for name in profiles
            ]
        else:
            files = {"profile": parameters.get("profile", "p"), "base": "before", "target": "after"}
            values |= {key: f"flamegraph_open('{f}')" for key, f in files.items() if f in profiles}
        commands += [f'.parameter set :{key} "{value}"' for key, value in values.items()]
        commands.append(f".read '{ROOT / 'sql' / recipe}.sql'")
        return subprocess.run(
            ["sqlite3", "-bail", "-init", "/dev/null"],
            input="\n".join(commands),
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def lines(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def perf_text(*samples):
    """Each sample is a thread's name, its tid, the time in seconds, and a function."""
    template = "{} 7/{} {:.6f}: 1000000 cpu-clock:\n\t10 {}+0x1 (/app)\n\n"
    return "".join(template.format(*sample) for sample in samples).encode()


def test_hottest(run):
    assert lines(run("hottest", {"p": SHOP}, limit=2)) == [
        "malloc||50|50.0|50.0",
        "idle||25|25.0|25.0",
    ]
    assert lines(run("hottest", {"p": SHOP, "q": b"a;b 1\n"}, profile="q")) == ["b||1|100.0|100.0"]


def test_callers(run):
    assert lines(run("callers", {"p": SHOP}, function="malloc")) == [
        "parse||30|60.0",
        "render||20|40.0",
    ]
    assert lines(run("callers", {"p": SHOP}, function="render")) == ["serve||35|100.0"]
    odd = {"p": b"a;f(*) 1\nb;f(*)x 1\n"}
    assert lines(run("callers", odd, function="f(*)")) == ["a||1|100.0"]
    assert "pattern" in run("callers", odd).stderr


def test_spike(run):
    calm = [("app", 7, 5 + i / 10, "poll") for i in range(10)]
    burst = [("app", 7, 5.41 + i / 100, "collect") for i in range(3)]
    title, total, _, *tree, _ = lines(run("spike", {"p": perf_text(*calm, *burst)}))
    assert title == (
        "Busiest 100 ms, 400 ms after the first sample: ts_start 5400000000, ts_end 5500000000"
    )
    assert total == "cpu-clock: 4 ms"
    assert [(line.split()[0], line.split()[-1]) for line in tree] == [
        ("75.0%", "collect"),
        ("25.0%", "poll"),
    ]
    assert "timestamps" in run("spike", {"p": SHOP}).stderr


def test_threads(run, tmp_path):
    source = perf_text(("ui", 7, 1, "draw"), ("../io", 8, 2, "read"), ("../io", 8, 3, "write"))
    listed = [line.rsplit("|", 1)[0] for line in lines(run("threads", {"p": source}))]
    assert listed == ["thread-1.svg|7|8|../io|2000000", "thread-2.svg|7|7|ui|1000000"]
    first, second = ((tmp_path / f"thread-{rank}.svg").read_text("utf-8") for rank in (1, 2))
    assert set(by_name(first)) == {"all", "read", "write"}
    assert set(by_name(second)) == {"all", "draw"}
    assert heading(first)[0] == "../io 8"


# By 10 ms `cache` and `scratch` hold 256 bytes each. Later `cache` takes 512 more, and `scratch`
# frees its own.
HEAP = b"""v 10400 3
X app
s 4 /app
s 4 main
s 5 cache
s 7 scratch
i 10 1 2
i 20 1 3
i 30 1 4
t 1 0
t 2 1
t 3 1
a 100 2
a 100 3
+ 0
+ 1
c a
+ 0
c 14
+ 0
- 1
c 1e
"""


def test_heap_growth(run):
    assert lines(run("heap_growth", {"p": HEAP})) == ['512|cache|["main","cache"]']
    assert lines(run("heap_growth", {"p": HEAP}, ts_start=-1)) == ['768|cache|["main","cache"]']


def test_regression_gate(run):
    def gate(after, **parameters):
        before = b"main;parse 1000\nmain;render 1000\n"
        return run("regression_gate", {"before": before, "after": after}, **parameters)

    slower = b"main;parse 1500\nmain;render 1000\n"
    failed = gate(slower)
    assert failed.returncode != 0
    assert failed.stdout == "parse|50.0|60.0|10.0|6.7\n"
    assert "no function may regress" in failed.stderr
    assert lines(gate(slower, min_delta_pct=20)) == []
    assert lines(gate(b"main;parse 12\nmain;render 8\n")) == []  # too few samples to tell
    assert "must have samples" in gate(b"main 0\n").stderr
