name: Test

on:
  push:
    branches: [main]
  pull_request:
  # Dependencies have no upper bounds, so a new release of one can break the tests without a commit.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", targets: lint docs test}
          - {python: "3.14", targets: test}
          - {python: "3.11", targets: test-lowest}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.targets }}

  other-systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-latest, markers: not ray}
          - {os: windows-latest, markers: not ray and not posix}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install OpenMP for LightGBM and XGBoost
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install --editable ".[test]"
      - run: python -m pytest -m "${{ matrix.markers }}"
        env:
          # The tests read UTF-8 files in the default encoding, which on Windows is another.
          PYTHONUTF8: "1"
