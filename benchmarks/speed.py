"""Grid searches against the fastest peer, side by side, with the results checked equal."""

import argparse
import os
from functools import partial
from statistics import geometric_mean, median

import numpy as np

import orchestrator.search  # noqa: F401  Imports are not what is timed, for any contender.
from benchmarks import workloads
from benchmarks.contenders import OURS, PEERS, TUNE
from benchmarks.timing import Timing, measure

#: Plain Tune is given up on after this many seconds, on a job that the peers do in under five.
TUNE_LIMIT = 15
ALL_CORES = "scikit-learn, all cores"


def timed(name, work, repeats):
    prepare = partial((PEERS | TUNE | OURS)[name], work)
    if name in TUNE:
        return measure(prepare, 1, TUNE_LIMIT)
    if name != "ours, cold":
        return measure(prepare, repeats)
    runs = [measure(prepare, 1) for _ in range(repeats)]
    return Timing([run.seconds[0] for run in runs], max(run.megabytes for run in runs), runs[0].answer)


def row(title, work, names, repeats):
    """Print one workload's timings. Returns the peers, fastest first, and our ratios to the fastest."""
    timings = {name: timed(name, work, repeats) for name in names}
    peers = sorted(
        (name for name in timings if name in PEERS), key=lambda name: median(timings[name].seconds)
    )
    fastest, ratios = timings[peers[0]], {}
    print(f"\n{title}")
    for name, timing in timings.items():
        if timing is None:
            print(f"  {name:32} over {TUNE_LIMIT} s", flush=True)
            continue
        ratios[name] = median(fastest.seconds) / median(timing.seconds)
        difference = np.abs(np.subtract(timing.answer, fastest.answer)).max()
        print(
            f"  {name:32} {median(timing.seconds):7.2f} s {ratios[name]:6.2f}x {timing.megabytes:6.0f} MB"
            f"   scores within {difference:.0e}",
            flush=True,
        )
        if name in OURS and (difference > 1e-9 or np.argmax(timing.answer) != np.argmax(fastest.answer)):
            raise SystemExit(f"{title}: our results differ from those of {peers[0]}.")
    return peers, {name: ratios[name] for name in OURS if name in ratios}


def shared_rows(options):
    ratios = {}
    for name in options.rows:
        if name == "pls" and "REFERENCE_DATA" not in os.environ:
            print("\npls: skipped, since REFERENCE_DATA is not set")
            continue
        work = workloads.SHARED[name](False)
        peers = [peer for peer in PEERS if "memory" not in peer or hasattr(work.estimator, "steps")]
        tune = [] if options.no_tune else TUNE
        peers, ratios["small", name] = row(f"{name}, small", work, [*peers, *tune, *OURS], options.repeats)
        if options.large_peers:
            names, work = [*peers[: options.large_peers], *OURS], workloads.SHARED[name](True)
            _, ratios["large", name] = row(f"{name}, large", work, names, options.large_repeats)
    for size in sorted({size for size, _ in ratios}, reverse=True):
        for name in OURS:
            mean = geometric_mean(each[name] for (at, _), each in ratios.items() if at == size)
            print(f"Geometric mean, {size}, {name}: {mean:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", default=list(workloads.SHARED), choices=list(workloads.SHARED))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large-repeats", type=int, default=1)
    parser.add_argument("--large-peers", type=int, default=1, help="how many of a small row's fastest peers")
    parser.add_argument("--no-tune", action="store_true", help="leave out plain Ray Tune")
    parser.add_argument("--unshared", nargs="*", type=int, default=[2, 8, 24, 64, 256], metavar="CANDIDATES")
    parser.add_argument("--no-untuned", action="store_true", help="leave out the workloads not tuned to")
    options = parser.parse_args()
    shared_rows(options)
    for title, work in ({} if options.no_untuned else workloads.untuned()).items():
        row(f"not tuned to: {title}", work, [ALL_CORES, "dask-ml", *OURS], options.large_repeats)
    for count in options.unshared:
        work = workloads.nothing_to_share(count)
        row(f"nothing to share, {count} candidates", work, [ALL_CORES, *OURS], options.large_repeats)


if __name__ == "__main__":
    main()
