"""Grid searches against the fastest peer, side by side, with the results checked equal.

Like is compared with like: our first call in a new process with the peers' first, and later calls with later.
"""

import argparse
import os
from functools import partial
from statistics import geometric_mean

import numpy as np
from sklearn.model_selection import ParameterGrid

import orchestrator.search  # noqa: F401  Imports are not what is timed, for any contender.
from benchmarks import workloads
from benchmarks.contenders import OURS, PEERS, TUNE
from benchmarks.timing import cold_and_warm

#: At the small size, a contender is given up on after this many seconds.
LIMIT = 15
ONE_JOB, ALL_CORES = "scikit-learn, 1 job", "scikit-learn, all cores"
#: Past this many fits scikit-learn's parallel search is left out. It pickles every fit's callback context
#: with each of them, so its time grows with the square: 22,275 fits on iris took over 16 minutes.
MANY_FITS = 5000
#: The rows on which our scores or our winner were not the peer's.
DIFFERING = []


def row(title, work, names, processes, warm_calls, limit=None):
    """Print one workload's timings. Returns the peers, fastest first, and our (cold, warm) ratios.

    Scores are compared with those of the first of `names`.
    """
    timings = {}
    for name in names:
        prepare = partial((PEERS | TUNE | OURS)[name], work)
        repeats = (1, 1) if name in TUNE or name == "ours, on Tune" else (processes, warm_calls)
        timings[name] = cold_and_warm(prepare, *repeats, None if name in (names[0], *OURS) else limit)
    peers = sorted((name for name in PEERS if timings.get(name)), key=lambda name: timings[name].seconds[-1])
    best, expected = np.min([timings[name].seconds for name in peers], axis=0), timings[names[0]].answer
    ratios = {name: best / timing.seconds[: len(best)] for name, timing in timings.items() if timing}
    print(f"\n{title}\n  {'':32} {'cold':>17} {'warm':>17}")
    for name, timing in timings.items():
        if timing is None:
            print(f"  {name:32} over {limit} s", flush=True)
            continue
        difference = np.abs(np.subtract(timing.answer, expected)).max()
        cells = [f"{s:7.2f} s {ratio:6.2f}x" for s, ratio in zip(timing.seconds, ratios[name], strict=False)]
        print(
            f"  {name:32}", *cells, f"{timing.megabytes:6.0f} MB   scores within {difference:.0e}", flush=True
        )
        if name in OURS and (difference > 1e-9 or np.argmax(timing.answer) != np.argmax(expected)):
            DIFFERING.append(f"{title}, {name}")
    return peers, {name: ratios[name] for name in OURS if name in ratios}


def shared_rows(options):
    ratios, ours = {}, ["ours"] if options.no_tune else list(OURS)
    for name in options.rows:
        if name == "pls" and "REFERENCE_DATA" not in os.environ:
            print("\npls: skipped, since REFERENCE_DATA is not set")
            continue
        work = workloads.SHARED[name](False)
        peers = [peer for peer in PEERS if "memory" not in peer or hasattr(work.estimator, "steps")]
        names = list(dict.fromkeys([ALL_CORES, *peers, *([] if options.no_tune else TUNE), *ours]))
        peers, ratios["small", name] = row(f"{name}, small", work, names, options.repeats, 2, LIMIT)
        if options.large_peers:
            work = workloads.SHARED[name](True)
            if len(ParameterGrid(work.grid)) * work.cv.get_n_splits() > MANY_FITS:
                peers = [peer for peer in peers if not peer.startswith(ALL_CORES)]
            _, ratios["large", name] = row(
                f"{name}, large", work, [*peers[: options.large_peers], *ours], 1, 1
            )
    for size in sorted({size for size, _ in ratios}, reverse=True):
        for name in ours:
            cold, warm = map(
                geometric_mean, zip(*(r[name] for (at, _), r in ratios.items() if at == size), strict=True)
            )
            print(f"Geometric mean, {size}, {name}: {cold:.2f}x cold, {warm:.2f}x warm")


def unshared_rows(options):
    for count in options.unshared:
        for title, own_function in (("nothing to share", False), ("a function of the user's", True)):
            if own_function and count > 80:
                continue
            work = workloads.nothing_to_share(count, own_function)
            peers = [ALL_CORES, ONE_JOB] if count < 8 else [ALL_CORES]
            repeats = (options.repeats, 2) if count < 20 else (1, int(count <= 80))
            row(f"{title}, {count} candidates", work, [*peers, "ours"], *repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", default=list(workloads.SHARED), choices=list(workloads.SHARED))
    parser.add_argument("--repeats", type=int, default=3, help="new processes for each short timing")
    parser.add_argument("--large-peers", type=int, default=1, help="how many of a small row's fastest peers")
    parser.add_argument("--no-tune", action="store_true", help="leave out plain Ray Tune, and ours on Tune")
    parser.add_argument(
        "--unshared", nargs="*", type=int, default=[1, 2, 8, 24, 80, 136, 456], metavar="CANDIDATES"
    )
    parser.add_argument("--no-untuned", action="store_true", help="leave out the workloads not tuned to")
    options = parser.parse_args()
    shared_rows(options)
    for title, work in ({} if options.no_untuned else workloads.untuned()).items():
        row(
            f"not tuned to: {title}", work, [ALL_CORES, ONE_JOB, "dask-ml", "ours"], options.repeats, 2, LIMIT
        )
    unshared_rows(options)
    if DIFFERING:
        raise SystemExit(f"Our results differ from the peer's: {DIFFERING}")


if __name__ == "__main__":
    main()
