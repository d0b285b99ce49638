"""``make bench``: time each job and its peers on one core, and write ``bench.csv``."""

import os

# This must precede the import of any library that starts threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import argparse  # noqa: E402
from importlib import import_module  # noqa: E402
from pathlib import Path  # noqa: E402

import pandas as pd  # noqa: E402

JOBS = ("srn", "gru", "listener", "synthesis", "udla")
SCALE_BY_SIZE = {"small": 0.1, "paper": 1.0, "10x": 10.0}
COLUMNS = ["job", "size", "peer", "ours_s", "peer_s", "ratio", "case", "peer_share"]


def main() -> None:
    """Run the jobs in ``--jobs`` at the sizes in ``--sizes``, and write the table to ``--out``."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--sizes", nargs="+", choices=SCALE_BY_SIZE, default=list(SCALE_BY_SIZE))
    parser.add_argument("--out", type=Path, default=Path("_build", "results", "bench.csv"))
    arguments = parser.parse_args()
    rows = []
    for job in arguments.jobs:
        module = import_module(f"peers_{job}")
        for size in arguments.sizes:
            for timing in module.run_benchmark(SCALE_BY_SIZE[size]):
                ratio = timing.peer_s / timing.ours_s
                rows.append({"job": job, "size": size, **timing._asdict(), "ratio": ratio})
                print(f"{job} {size} {timing.case}: {ratio:.1f} times {timing.peer}", flush=True)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows)[COLUMNS].to_csv(arguments.out, index=False, float_format="%.5g")
    print(f"wrote {arguments.out}")


if __name__ == "__main__":
    main()
