# fastem uses private names of Numba's, so a release that changes one should be seen before users have it.
name: Numba pre-release

on:
  schedule:
    - cron: "0 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -e ".[test]" && pip install --pre --upgrade numba llvmlite
      - run: pytest -n 2
