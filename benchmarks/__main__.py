"""`python -m benchmarks` runs the speed benchmark."""

from benchmarks.speed import main

main()
