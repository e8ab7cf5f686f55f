"""What `idrl search` itself costs a trial, on a function that takes no time."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIALS, POPULATION = 1000, 10


def seconds(folder, method):
    objective = "--objective", "free.py:loss", "--space", "space.toml", "--method", method
    size = "--population", str(POPULATION), "--steps", str(TRIALS // POPULATION - 1)
    command = sys.executable, "-m", "idrl", "search", *objective, *size, "--out", method
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "free.py").write_text("def loss(p): return sum(x * x for x in p.values())")
        lines = (f"x{number} = {{ low = -1, high = 2 }}" for number in range(6))
        Path(folder, "space.toml").write_text("\n".join(lines))
        for method in sys.argv[1:] or ("dragonfly", "random", "tpe"):
            first, again = seconds(folder, method), seconds(folder, method)
            print(f"{method}: {first / TRIALS * 1000:.0f} ms a trial; replayed in {again:.1f} s")


if __name__ == "__main__":
    main()
