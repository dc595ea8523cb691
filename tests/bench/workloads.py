"""The benchmark's input files, each made in the current folder when it is first asked for."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from measure import Unavailable, require

TENTH, FULL = 1, 10
SAMPLES_PER_SIZE = 500_000
_GENERATOR = Path(__file__).resolve().with_name("make_workload.py")
_UNFINISHED = "unfinished"  # renamed when whole, so that a stopped run leaves no short workload


def _is_missing(path: str) -> bool:
    if Path(path).exists():
        return False
    print(f"making {path}", file=sys.stderr)
    Path(_UNFINISHED).unlink(missing_ok=True)
    return True


def _generate(path: str, flag: str, samples: int, stacks: int) -> str:
    if _is_missing(path):
        shape = [f"--samples={samples}", f"--stacks={stacks}"]
        subprocess.run([sys.executable, _GENERATOR, *shape, flag, _UNFINISHED], check=True)
        Path(_UNFINISHED).rename(path)
    return path


def written(path: str, make: Callable[[TextIO, int], None], size: int) -> str:
    if _is_missing(path):
        with Path(_UNFINISHED).open("w") as out:
            make(out, size)
        Path(_UNFINISHED).rename(path)
    return path


def tables(size: int) -> str:
    return _generate(f"tables-{size}.db", "--db", SAMPLES_PER_SIZE * size, 4000 * size)


def trace(size: int) -> str:
    """The same recording as `tables`."""
    return _generate(f"trace-{size}.pftrace", "--trace", SAMPLES_PER_SIZE * size, 4000 * size)


def fifth_of_trace(size: int) -> str:
    """At the full size, a million samples."""
    return _generate(f"fifth-{size}.pftrace", "--trace", SAMPLES_PER_SIZE * size // 5, 800 * size)


def perf_text(size: int) -> str:
    return _generate(f"script-{size}.txt", "--perf-script", 20_000 * size, 2000 * size)


def go_recording(size: int) -> str:
    """The Go toolchain building net/http, sampled at 5 kHz for the full size."""
    path = f"go-{size}.data"
    require("perf", "go")
    if _is_missing(path):
        record = f"perf record -q -N -e cpu-clock -F {500 * size} -g -o {_UNFINISHED}"
        if subprocess.run([*record.split(), "go", "build", "-a", "net/http"]).returncode:
            raise Unavailable("perf could not record `go build`")
        Path(_UNFINISHED).rename(path)
    return path


def perf_script(recording: str) -> str:
    """The command that prints a recording. Looking up inlined functions would slow it unfairly."""
    return f"perf script --no-inline -i {recording}"


def go_text(size: int) -> str:
    path, recording = f"go-{size}.txt", go_recording(size)
    if _is_missing(path):
        with Path(_UNFINISHED).open("wb") as out:
            subprocess.run(perf_script(recording).split(), stdout=out, check=True)
        Path(_UNFINISHED).rename(path)
    return path


def orders_recording(size: int) -> str:
    """Very many events on few stacks: about 6.5 MB for each unit of size."""
    return _java_recording(f"orders-{size}.jfr", "2k", "Orders", str(100 * size))


def javac_recording(size: int) -> str:
    """Many deep stacks, as a large program has: over 50 MB at the full size."""
    source = str(_GENERATOR.with_name("Orders.java"))
    return _java_recording(f"javac-{size}.jfr", "4k", "Compiling", str(30 * size), source)


def _java_recording(path: str, buffer_size: str, program: str, *arguments: str) -> str:
    require("java", "javac")
    if _is_missing(path):
        # Small buffers give as many events in seconds as a service has in an hour.
        buffers = f"-XX:TLABSize={buffer_size} -XX:-ResizeTLAB"
        events = ",".join(
            f"+jdk.ObjectAllocation{event}#enabled={state}"
            for event, state in (
                ("InNewTLAB", "true"),
                ("OutsideTLAB", "true"),
                ("Sample", "false"),
            )
        )
        record = f"-XX:StartFlightRecording:filename={_UNFINISHED},settings=profile,{events}"
        for command in (
            ["javac", "-d", ".", _GENERATOR.with_name(f"{program}.java")],
            ["java", *buffers.split(), record, program, *arguments],
        ):
            if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
                raise Unavailable("recording a Java program takes JDK 17 or later")
        Path(_UNFINISHED).rename(path)
    return path


def heap_dump(extension: str, size: int) -> str:
    """An hprof file or a heap snapshot of half a million objects for each unit of size."""
    path = f"heap-{size}.{extension}"
    command = {
        "hprof": ["java", "-Xmx2g", _GENERATOR.with_name("Heap.java")],
        "heapsnapshot": ["node", "--max-old-space-size=8000", _GENERATOR.with_name("heap.cjs")],
    }[extension]
    require(command[0])
    if _is_missing(path):
        unfinished = Path(f"{_UNFINISHED}.{extension}")  # Java insists on the ending
        unfinished.unlink(missing_ok=True)
        if subprocess.run([*command, unfinished, str(100_000 * size)]).returncode:
            raise Unavailable(f"`{command[0]}` could not dump its heap")
        unfinished.rename(path)
    return path
