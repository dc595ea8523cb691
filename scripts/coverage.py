"""Prints the line coverage of ext/ from a build made with `gcc --coverage` and then tested.

BUILD/uncovered.txt gets every line that did not run.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path


def lines_run(build: Path) -> dict[tuple[Path, int], bool]:
    """A header's line has run if it has in any file that includes it."""
    notes = sorted((build / "ext").rglob("*.gcno"))
    command = ["gcov", "--json-format", "--stdout", *notes]
    ran: dict[tuple[Path, int], bool] = {}
    for document in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        for file in json.loads(document)["files"]:
            path = Path(file["file"])
            if path.parts[0] == "ext" and path.exists():
                for line in file["lines"]:
                    place = path, line["line_number"]
                    ran[place] = ran.get(place, False) or line["count"] > 0
    return ran


def main(build: Path) -> None:
    ran = lines_run(build)
    lines = Counter(str(path.parent) for path, _ in ran)
    covered = Counter(str(path.parent) for (path, _), has_run in ran.items() if has_run)
    rows = [(folder, covered[folder], lines[folder]) for folder in sorted(lines)]
    for name, part, whole in [*rows, ("all", sum(ran.values()), len(ran))]:
        print(f"{name:26} {part:6} of {whole:6} lines {100 * part / whole:6.1f}%")
    missed = sorted(place for place, has_run in ran.items() if not has_run)
    (build / "uncovered.txt").write_text("".join(f"{path}:{line}\n" for path, line in missed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
