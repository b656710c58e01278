PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
ONE_CORE := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := $(ONE_CORE) $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-python compiled lint docs extension bench clean

demo: $(VENV)/.test
	$(BIN)/causaldsl identify examples/smoking.scm
	$(BIN)/causaldsl discover examples/crops.csv --method pc --alpha 0.01

test: compiled
	$(PYTEST) -m "not slow"

test-slow: compiled
	$(PYTEST) -m slow

# The kernels against their twins as plain Python, where an index out of bounds is an error.
test-python: $(VENV)/.test
	NUMBA_DISABLE_JIT=1 $(PYTEST) -m "not slow" tests/kernels tests/discovery/test_ges.py \
		tests/discovery/test_overcomplete.py tests/discovery/test_scores.py \
		-k "not discovery or naive_search or twins or of_the_definition"

# Bytecode and kernels are compiled once, for all the workers.
compiled: $(VENV)/.test
	$(BIN)/python -m compileall -q causaldsl grammar kernels
	$(ONE_CORE) $(BIN)/causaldsl warmup

# mypy and import-linter cannot follow grammar/ and kernels/ into the package, and the checkout
# would shadow it. So they read an installed copy, from another directory.
lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
	cp -r pyproject.toml README.md LICENSE causaldsl grammar kernels "$$work" && \
	$(BIN)/pip install -q --no-deps --no-compile --target "$$work/site" "$$work" && \
	cd "$$work/site" && \
	$(BIN)/mypy --config-file ../pyproject.toml --cache-dir $(CURDIR)/.mypy_cache -p causaldsl && \
	$(BIN)/lint-imports ../pyproject.toml --no-cache

# The reference is generated from the code. The site is in build/site.
docs: $(VENV)/.docs
	$(BIN)/python docs/tools/reference.py
	$(BIN)/mkdocs build --strict

# The VS Code extension, as editors/vscode/causaldsl.vsix. It needs Node.js.
extension:
	cd editors/vscode && npm install --no-package-lock --no-audit --no-fund && \
	npm run package -- -o causaldsl.vsix

# The peers pin old libraries, and one has wheels for Python 3.12 only, so they live apart.
bench: .venv-bench/.bench
	.venv-bench/bin/python -m compileall -q causaldsl grammar kernels
	.venv-bench/bin/causaldsl warmup
	.venv-bench/bin/python benchmarks/run.py $(ONLY)

.venv-bench/.bench: pyproject.toml
	python3.12 -m venv .venv-bench
	.venv-bench/bin/pip install -q -e '.[bench]'
	touch $@

clean:
	rm -rf $(VENV) .venv-bench build dist *.egg-info

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs: $(VENV)/.%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
