"""What following a folder costs: a first import, then rounds after no change and after a few.

python -m bench.folder [--files 5000]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from crdt_memory import Memory


def page(number: int, files: int, chance: random.Random) -> str:
    def words() -> str:
        return " ".join(f"word{chance.randrange(20_000)}" for _ in range(60))

    return (
        f"---\nowner: team{number % 40}\n---\n# Page {number}\n{words()}\n"
        f"## Details\n{words()} [[page{chance.randrange(files)}]]\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--rewrites", type=int, default=0, help="of every file, as dead history")
    options, chance = parser.parse_args(), random.Random(1)
    with tempfile.TemporaryDirectory() as scratch, Memory.open(Path(scratch, "agent")) as memory:
        folder = Path(scratch, "kb")
        paths = [folder / f"part{n % 50}" / f"page{n}.md" for n in range(options.files)]

        def write_all() -> None:
            for number, path in enumerate(paths):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(page(number, options.files, chance))

        def measure(name: str, first: float | None = None) -> float:
            time.sleep(0.05)  # Files written this instant would be read twice.
            start = time.process_time()
            report = memory.import_file(folder, reconcile=True)
            took = time.process_time() - start
            print(
                f"{name:26} {took:6.2f} s of CPU, {took / (first or took):6.1%} of the first: "
                f"{report.added:,} added, {report.revised:,} revised, "
                f"{report.retracted:,} retracted"
            )
            return took

        write_all()
        first = measure("first import")
        for _ in range(options.rewrites):
            write_all()
            measure("every file rewritten", first)
        for path in paths[:3]:
            path.write_text(path.read_text() + "One more line.\n")
        paths[3].unlink()
        measure("three edits and a deletion", first)
        measure("no change", first)


if __name__ == "__main__":
    main()
