"""Fresh recordings, held against `perf script`. Skipped where perf cannot record."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from support import built_with, import_profile, metrics, problems, stacks

# Compiled without inlining, which `perf script --no-inline` would not show.
PROGRAM = r"""
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
namespace app {
volatile long sink;
template <class T> void spin(T n) { for (T i = 0; i < n; i++) sink = sink + i; }
void descend(int depth) { depth ? descend(depth - 1) : spin(20000000L); }
void handle(int) { spin(20000000); }
void *work(void *) { descend(5); return nullptr; }
}
int main() {
  signal(SIGUSR1, app::handle);
  pthread_t thread;
  pthread_create(&thread, nullptr, app::work, nullptr);
  pthread_join(thread, nullptr);
  if (!fork()) _exit(!!app::work(nullptr));
  raise(SIGUSR1);
  wait(nullptr);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    if not shutil.which("perf") or not shutil.which("c++"):
        pytest.skip("needs perf and a C++ compiler")
    try:
        perf(folder, "record", "-e", "cpu-clock:u", "-o", "perf.data", "true")
    except subprocess.CalledProcessError:
        pytest.skip("perf may not record here")
    (folder / "app.cc").write_text(PROGRAM)
    subprocess.run(["c++", "-O0", "-g", "-pthread", "app.cc", "-o", "app"], cwd=folder, check=True)
    return folder


def perf(folder, *arguments):
    environment = {**os.environ, "HOME": str(folder), "DEBUGINFOD_URLS": ""}
    return subprocess.run(
        ["perf", *arguments], cwd=folder, env=environment, check=True, capture_output=True
    ).stdout


def own_frames(stack):
    """Names in the C library differ with its debug information."""
    return tuple(name for name in stack if name == "main" or name.startswith("app::"))


def perf_script_stacks(folder):
    text = perf(folder, "script", "-i", "perf.data", "--no-inline", "-F", "period,ip,sym").decode()
    found = Counter()
    for sample in text.strip("\n").split("\n\n"):
        period, *frames = sample.strip().split("\n")
        names = [re.sub(r"^\s*\S+ ", "", frame) for frame in reversed(frames)]
        found[own_frames(names)] += int(period)
    return found


@pytest.mark.parametrize(
    "options",
    [["-g"], ["-g", "-z"], ["-g", "-c", "500000"], ["-g", "-o", "-"], ["--call-graph", "dwarf"]],
)
def test_stacks_are_those_of_perf_script(db, folder, options):
    piped = perf(folder, "record", "-e", "cpu-clock:u", "-o", "perf.data", *options, "./app")
    if "-" in options:
        (folder / "perf.data").write_bytes(piped)
    import_profile(db, folder / "perf.data", strict=True)
    expected = perf_script_stacks(folder)
    assert metrics(db, "p")["cpu-clock:u"] == expected.total()
    assert any("no libdw" in reason for _, reason in problems(db)) != built_with("LIBDW")
    if not built_with("LIBDW"):
        pytest.skip("built without libdw")
    found = Counter()
    for stack, value in stacks(db, "p").items():
        found[own_frames(stack)] += value
    if built_with("LIBIBERTY"):
        assert (found & expected).total() >= 0.99 * expected.total()
        assert ("app::work", *["app::descend"] * 6, "app::spin<long>") in found
        assert "dwarf" not in options or ("main", "app::handle", "app::spin<int>") in found
    else:
        assert any("_ZN3app" in name for stack in stacks(db, "p") for name in stack)
        pytest.skip("built without libiberty")
