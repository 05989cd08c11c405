PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
METADATA := pyproject.toml src/hatbox/__init__.py

.PHONY: demo test test-slow lint bench validate

demo: $(VENV)/installed
	mkdir -p build
	$(BIN)/hatbox inspect "exp[0.4(x-0.4)^2 - 0.08x^4]"
	$(BIN)/hatbox sample "exp[0.4(x-0.4)^2 - 0.08x^4]" -n 1e7 -o build/draws.npy --plot build/draws.png
	@echo "Wrote ten million draws to build/draws.npy, and a picture to build/draws.png"

test: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses=auto --dist=worksteal -m "not slow"

test-slow: $(VENV)/installed-test
	$(BIN)/pytest --numprocesses=auto --dist=worksteal -m slow

lint: $(VENV)/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks

validate: $(VENV)/installed-validate
	$(BIN)/python -m validation

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(METADATA) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-%: $(METADATA) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
