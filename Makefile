PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-install lint

demo: $(INSTALLED)
	"$(BIN)/paracosm" generate harbour --tasks 1000 --hops 1-3 --out demo --overwrite
	"$(BIN)/paracosm" show demo

# The machine is compiled first, or every pytest worker would compile its own.
test: $(INSTALLED)
	"$(BIN)/python" -c 'import paracosm; paracosm.load("town").populate(size=1).start().fork()'
	"$(BIN)/pytest" -q -n auto --maxprocesses 8

test-install: $(INSTALLED)
	"$(BIN)/pytest" -q tests/test_install.py

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	PYTHON="$(BIN)/python" scripts/typecheck.sh

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet -e '.[dev]'
	touch "$@"
