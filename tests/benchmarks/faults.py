"""The seeded fault simulation: `python -m tests.benchmarks.faults [RUNS [FIRST_SEED]]`."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.benchmarks.measure import print_table
from tests.sources.web.simulation import simulate


def main(runs=1000, first=0):
    endings, faults = Counter(), Counter()
    for seed in range(first, first + runs):
        with tempfile.TemporaryDirectory() as folder:
            try:
                verdict, met = simulate(seed, Path(folder), time_outs=True)
                faults += met
            except Exception as error:
                verdict = "broken"
                print(f"seed {seed}: {error!r}", flush=True)
        endings[verdict] += 1
    print_table(["Ending", "Runs"], endings.most_common())
    print_table(["Fault", "Times"], faults.most_common())
    return int("broken" in endings)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
