"""From a JFR file to folded stacks and to a picture, beside async-profiler's converter."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from pathlib import Path

import workloads
from measure import Case, Other, Shell, Unavailable, require, time_command

_VERSION = "4.5"
_JAR = f"jfr-converter-{_VERSION}.jar"


def _converter(arguments: str) -> Other:
    def measure() -> float:
        if not Path(_JAR).exists():
            require("mvn")
            artifact = f"-Dartifact=tools.profiler:jfr-converter:{_VERSION}"
            copy = ["mvn", "-q", "-B", "dependency:copy", artifact, "-DoutputDirectory=."]
            if subprocess.run(copy, capture_output=True).returncode:
                raise Unavailable("Maven could not get it")
        return time_command(f"java -jar {_JAR} {arguments}")

    return Other("jfr-converter", measure)


def jfr(shell: Shell, size: int) -> Iterator[Case]:
    metric = "json_object('metric', 'alloc_size')"
    # The converter adds events up as it reads them, and `forget` makes us do the same.
    summed = "json_object('forget', json_array('times'))"
    for program, path in (
        ("javac", workloads.javac_recording(size)),
        ("orders", workloads.orders_recording(size)),
    ):
        for name, writer, options, output in (
            ("to folded", "flamegraph_folded", summed, "collapsed"),
            ("to a picture", "flamegraph_svg", summed, "html"),
            ("to folded, keeping times", "flamegraph_folded", "'{}'", "collapsed"),
        ):
            source = f"flamegraph_open('{path}', {options})"
            sql = f"SELECT writefile('ours.out', {writer}({source}, {metric}))"
            theirs = _converter(f"--alloc --total -o {output} {path} theirs.out")
            yield Case(f"{program} {name}", shell.time_process(":memory:", sql), theirs)
