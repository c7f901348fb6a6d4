# Each target makes its own environment, so a fresh machine needs only Python 3.11+, pip and make.
PYTHON ?= python3
BIN := .venv/bin

# Few of the installed modules are ever imported, so each is compiled on first use, and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmarks constraints

demo: .venv/.run
	$(BIN)/truing demo

# Three workers keep two cores busy, since browser tests spend much of their time waiting.
test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

benchmarks: .venv/.benchmarks
	$(BIN)/python -m benchmarks speed

# Pins the newest versions that work together on every supported Python.
constraints: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv --upgrade-deps .venv

extras.run :=
extras.test := [test]
extras.lint := [test,lint]
extras.benchmarks := [benchmarks]

.venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.$(extras.$*)'
	@touch $@
