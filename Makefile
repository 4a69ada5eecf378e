# Each target makes .venv and installs what it needs there first.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

# Otherwise every process that a test starts would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-hadoop test test-install test-cluster test-site lint benchmark

demo: .venv/.has-base
	"$(BIN)/python" examples/docstrings.py out/demo

demo-hadoop: .venv/.has-base
	PATH="$(BIN):$$PATH" cluster/demo

# By file, so that the fixtures of a file are made once.
test: .venv/.has-test
	"$(BIN)/python" -m pytest -n auto --dist loadfile $(ARGS)

test-install: .venv/.has-test
	"$(BIN)/python" -m pytest -m install $(ARGS)

test-cluster: .venv/.has-test-cluster
	PATH="$(BIN):$$PATH" cluster/test $(ARGS)

test-site: .venv/.has-test-cluster
	PATH="$(BIN):$$PATH" cluster/test --site $(or $(ARGS),tests/clusters/test_site.py tests/clusters/test_uber.py)

lint: .venv/.has-lint
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

benchmark: .venv/.has-benchmark
	"$(BIN)/python" -m benchmarks $(ARGS)

.venv/.has-base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	    { echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12 demo" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.has-%: .venv/.has-base
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
