"""Grid searches against the fastest peer, side by side, with the results checked equal."""

import argparse
import os
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from sklearn.model_selection import ParameterGrid

import orchestrator.search  # noqa: F401  Imports are not what is timed, for any contender.
from benchmarks import workloads
from benchmarks.contenders import OURS, PEERS, TUNE
from benchmarks.timing import Timing, measure

#: At the small size, a contender is given up on after this many seconds.
LIMIT = 12
#: A peer that is this much slower than scikit-learn on all cores is not timed again.
HOPELESS = 1.4
ALL_CORES = "scikit-learn, all cores"
#: Past this many fits scikit-learn's parallel search is left out. It pickles every fit's callback context
#: with each of them, so its time grows with the square: 22,275 fits on iris took over 16 minutes.
MANY_FITS = 5000
#: The rows on which our scores or our winner were not the peer's.
DIFFERING = []


def timed(name, work, repeats, limit, usual):
    prepare = partial((PEERS | TUNE | OURS)[name], work)
    if name in TUNE:
        return measure(prepare, 1, limit)
    if name.endswith("cold"):
        runs = [measure(prepare, 1) for _ in range(repeats)]
        return Timing([run.seconds[0] for run in runs], max(run.megabytes for run in runs), runs[0].answer)
    if name == "ours, warm" or usual is None:
        return measure(prepare, repeats)
    return measure(prepare, repeats, limit, repeat_under=HOPELESS * usual)


def row(title, work, names, repeats, limit=None):
    """Print one workload's timings. Returns the peers, fastest first, and our ratios to the fastest.

    Scores are compared with those of the first of `names`.
    """
    timings, usual = {}, None
    for name in names:
        timings[name] = timed(name, work, repeats, limit, usual)
        usual = usual or median(timings[name].seconds)
    seconds = {name: median(timing.seconds) for name, timing in timings.items() if timing}
    peers, expected = sorted(seconds.keys() & PEERS, key=seconds.get), timings[names[0]].answer
    print(f"\n{title}")
    for name, timing in timings.items():
        if timing is None:
            print(f"  {name:32} over {limit} s", flush=True)
            continue
        difference = np.abs(np.subtract(timing.answer, expected)).max()
        print(
            f"  {name:32} {seconds[name]:7.2f} s {seconds[peers[0]] / seconds[name]:6.2f}x "
            f"{timing.megabytes:6.0f} MB   scores within {difference:.0e}",
            flush=True,
        )
        if name in OURS and (difference > 1e-9 or np.argmax(timing.answer) != np.argmax(expected)):
            DIFFERING.append(f"{title}, {name}")
    return peers, {name: seconds[peers[0]] / seconds[name] for name in OURS if name in seconds}


def shared_rows(options):
    ratios = {}
    for name in options.rows:
        if name == "pls" and "REFERENCE_DATA" not in os.environ:
            print("\npls: skipped, since REFERENCE_DATA is not set")
            continue
        work = workloads.SHARED[name](False)
        peers = [peer for peer in PEERS if "memory" not in peer or hasattr(work.estimator, "steps")]
        names = list(dict.fromkeys([ALL_CORES, *peers, *([] if options.no_tune else TUNE), *OURS]))
        peers, ratios["small", name] = row(f"{name}, small", work, names, options.repeats, LIMIT)
        if options.large_peers:
            work = workloads.SHARED[name](True)
            if len(ParameterGrid(work.grid)) * work.cv.get_n_splits() > MANY_FITS:
                peers = [peer for peer in peers if not peer.startswith(ALL_CORES)]
            names = [*peers[: options.large_peers], *OURS]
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
    parser.add_argument("--unshared", nargs="*", type=int, default=[2, 8, 24, 64, 184], metavar="CANDIDATES")
    parser.add_argument("--no-untuned", action="store_true", help="leave out the workloads not tuned to")
    options = parser.parse_args()
    shared_rows(options)
    for title, work in ({} if options.no_untuned else workloads.untuned()).items():
        row(f"not tuned to: {title}", work, [ALL_CORES, "dask-ml", *OURS], options.large_repeats)
    for count in options.unshared:
        work = workloads.nothing_to_share(count)
        names = [ALL_CORES, *(OURS if count < 50 else ["ours, cold"])]
        row(f"nothing to share, {count} candidates", work, names, options.large_repeats)
    if DIFFERING:
        raise SystemExit(f"Our results differ from the peer's: {DIFFERING}")


if __name__ == "__main__":
    main()
