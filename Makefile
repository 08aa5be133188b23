PYTHON ?= python3
DATABASE ?= $(or $(TARELIFT_DATABASE),tarelift.duckdb)
RSCRIPT ?= .venv/r/bin/Rscript
SERVERS := $(or $(TARELIFT_SERVERS),.venv/servers)
BIN := .venv/bin
SYNC := $(BIN)/uv sync --frozen --inexact

.PHONY: run test test-slow test-full spark servers lint bench clean

run: .venv/.run
	TARELIFT_DATABASE="$(DATABASE)" $(BIN)/dbt run
	@$(BIN)/tarelift summary "$(DATABASE)"
	@$(BIN)/tarelift report "$(DATABASE)" --out report.html

test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not slow"

test-slow: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 -m slow

test-full: .venv/.spark
	$(BIN)/pytest -m full

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	TARELIFT_DATABASE=:memory: $(BIN)/sqlfluff lint models data_tests

# With this installed, `make test-slow` runs the Spark tests too.
spark: .venv/.spark

# And with these, the tests on Postgres and MySQL. MySQL's driver compiles against libmariadb or libmysqlclient.
servers: .venv/.warehouses $(SERVERS)/bin/postgres

bench: .venv/.bench servers $(RSCRIPT)
	RSCRIPT=$(RSCRIPT) $(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf target logs tarelift.duckdb report.html

# Left to itself, uv would replace an environment on the wrong Python, and so delete itself.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || \
		{ echo "Tarelift needs Python 3.11 to 3.13. Name one, as in: make run PYTHON=python3.13" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/r/bin/Rscript: | $(BIN)/uv
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/r" --channel conda-forge r-ashr r-mashr

$(SERVERS)/bin/postgres: | $(BIN)/uv
	micromamba create --yes --quiet --prefix "$(abspath $(SERVERS))" --channel conda-forge postgresql mysql-server

.venv/.run: uv.lock | $(BIN)/uv
	$(SYNC) --no-dev
	@touch $@

.venv/.dev: uv.lock | $(BIN)/uv
	$(SYNC)
	@touch $@

.venv/.bench: uv.lock | $(BIN)/uv
	$(SYNC) --group bench
	@touch $@

.venv/.warehouses: uv.lock | $(BIN)/uv
	$(SYNC) --extra postgres --extra mysql --group warehouses
	@touch $@ .venv/.dev

.venv/.spark: uv.lock | $(BIN)/uv
	$(SYNC) --extra spark
	@touch $@ .venv/.dev
