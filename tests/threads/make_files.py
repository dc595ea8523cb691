"""Writes recordings that are large enough for every threaded path, each of SAMPLES samples."""

import random
import sys
from pathlib import Path

from perf_data_files import CODE_OFFSET, Recording, elf_file

SAMPLES = 400_000  # as in connections.c
LIBRARIES, FUNCTIONS = 4, 16


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    recording = Recording()
    recording.comm("app")
    for library in range(LIBRARIES):
        path = folder / f"lib{library}.so"
        path.write_bytes(elf_file((f"f{library}_{i}", 16 * i, 16) for i in range(FUNCTIONS)))
        recording.mmap(path, (library + 1) << 20, offset=CODE_OFFSET)

    rng = random.Random(1)
    functions = [(library, i) for library in range(LIBRARIES) for i in range(FUNCTIONS)]
    with (folder / "perf.txt").open("w") as text, (folder / "folded").open("w") as folded:
        for sample in range(SAMPLES):
            stack = rng.choices(functions, k=3)
            recording.sample(*(((library + 1) << 20) + 16 * i + 4 for library, i in stack))
            if sample % 1000 == 0:
                recording.end_round()
            frames = "".join(f"\t{i} f{library}_{i} (lib{library}.so)\n" for library, i in stack)
            text.write(f"app 1 1.{sample:06}: 1 cycles:\n{frames}\n")
            folded.write(f"root{sample // 50};f{stack[0][1]} 1\n")  # new names until the end
    (folder / "perf.data").write_bytes(recording.file())


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
