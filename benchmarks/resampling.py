"""What resampling costs, at two sizes of table. `python benchmarks/resampling.py`"""

import time

import paracosm
from paracosm.generators.resampling.resampler import Resampler

UNIVERSES = 5


def measure(size: int) -> tuple[int, float, float]:
    """The rows, and the processor's seconds to study them and to draw one universe."""
    source = paracosm.load("retail").populate(size=size)
    started = time.process_time()
    resampler = Resampler(source)
    studied = time.process_time()
    for key in range(UNIVERSES):
        resampler.universe(key)
    return resampler.rows, studied - started, (time.process_time() - studied) / UNIVERSES


if __name__ == "__main__":
    measure(50)  # Loads the machine and the lists of names.
    small, large = measure(1_000), measure(10_000)
    for rows, study, draw in (small, large):
        print(f"{rows:>7,} rows: {study:5.1f} s to study, {draw:5.2f} s for each universe")
    print("ratios: " + ", ".join(f"{b / a:.1f}" for a, b in zip(small, large, strict=True)))
