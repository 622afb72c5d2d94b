name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Lint, types, import layers, the manual, and the tests.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: .ci/run
      - run: ./run pytest -n auto -m slow

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.15"
          activate-environment: true
      - run: uv pip install --editable ".[demo]" --group dev
      # The benchmarks read Unix's process accounts, and JAX runs on several hosts only under Linux.
      - run: pytest -n auto --ignore tests/benchmarks --ignore tests/fitting/test_mesh.py
