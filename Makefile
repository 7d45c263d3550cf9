PYTHON ?= python3
BIN := .venv/bin
PROJECTS := pyproject.toml $(wildcard */pyproject.toml plugins/*/pyproject.toml)
# Without the engine's own logic, the browser and the API's fuzzer, which say little about a library's release.
LOWEST_TESTS := tests/core tests/cli tests/plugins tests/test_releases.py --ignore=tests/core/engine \
	$(addprefix --ignore=tests/plugins/web/test_,openapi.py pages.py run_page.py)

.PHONY: demo test soak lint bench test-model test-coder test-lowest

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m tests.simulator soak $(ARGS)

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

bench: .venv/installed-dev .bench/installed
	$(BIN)/python -m benchmarks.compare --peers .bench/bin/python $(ARGS)

test-model: .venv/installed-dev
	$(BIN)/python scripts/test-model $(MODEL)

test-coder: .venv/installed-dev .agents/installed
	bwrap --dev-bind / / --unshare-net $(BIN)/pytest tests/plugins/coder/real_agents.py $(ARGS)

test-lowest: .lowest/installed
	.lowest/bin/pytest -n auto --dist worksteal -m "not install" $(LOWEST_TESTS) $(ARGS)

.venv/installed: $(PROJECTS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: $(PROJECTS) requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[postgres,coder,mcp,notify,sql,uv]' --requirement requirements-dev.txt
	touch .venv/installed $@

# The lowest release that each direct dependency allows, beside the newest test tools that go with those.
.lowest/installed: $(PROJECTS) requirements-dev.txt
	$(PYTHON) -m venv --clear .lowest
	.lowest/bin/pip install --quiet uv
	.lowest/bin/uv pip compile --quiet --python .lowest --resolution lowest-direct --all-extras \
		--output-file .lowest/versions.txt pyproject.toml
	grep -v schemathesis requirements-dev.txt | .lowest/bin/uv pip install --quiet --python .lowest \
		--editable . --requirement .lowest/versions.txt --requirement -
	touch $@

# Neither tool depends on anything but its own binary, so package.json pins all and needs no lock file.
node_modules/installed: package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

# Real coding agents, for Linux on x64. None of their install scripts is run.
.agents/installed: tests/plugins/coder/package.json
	mkdir -p .agents
	cp $< .agents/
	npm install --prefix .agents --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

# The engines that the benchmarks compare with stay out of the project's own environment.
.bench/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --requirement $<
	touch $@
