name: Validate and build the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      - run: uv sync --locked --python ${{ matrix.python }}
      - run: uv run ruff check && uv run mypy && uv run lint-imports
      - name: Tests, doctests, and the notebooks against their stored outputs
        run: uv run pytest

  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install uv
      - run: uv run sgputils book
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: _build
