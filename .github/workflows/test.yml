name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            constraints.txt
            tests/frameworks.txt
      - run: bash .ci/run
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

  # The jobs below have never been run: the project has no public repository yet.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1 # nvcc needs cl.exe
      - run: python -m pip install -c constraints.txt -e ".[workbook,gpu,dev]"
      - run: python -m labkit doctor
      - run: python -m pytest -n auto -m "not slow"
      - run: python -m pytest -n auto --dist loadfile --nbval-lax --nbval-current-env notebooks

  oldest-pytorch:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -c constraints.txt -e ".[workbook,gpu,dev,triton]" torch==2.4.1+cpu
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      - run: python -m pytest -n auto tests/wrapcheck/capture
