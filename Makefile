PRESET ?= full
PYTHON ?= $(if $(filter Windows_NT,$(OS)),py,python3)
VENV := .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# Use the uv that is installed, or else fetch one into .tools.
UV := $(or $(shell command -v uv),.tools/bin/uv)
SYNC := $(UV) sync --quiet --frozen --inexact
# Trust the system's certificates, as pip does, so that uv works behind a company's proxy.
export UV_SYSTEM_CERTS ?= true
export UV_PROJECT_ENVIRONMENT := $(VENV)
# uv leaves compiling to the first import. Many containers forbid that, which doubles every start-up.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup book test test-installed lab bench timings calibrate predictor voices recognise clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

setup: $(UV) ## Install everything into .venv; the other targets do this themselves
	@$(SYNC)

book: $(UV) ## Execute the chapters and render _build/html (options: PRESET=quick ONLY=udla)
	@$(SYNC) --no-group test --no-group lab
	$(BIN)/python -m tools.book --preset $(PRESET) $(ONLY)

test: setup ## Run the linter, the type checker and the tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest

test-installed: setup ## Install the package afresh and run the manual's commands (slow)
	$(BIN)/pytest -m installed

lab: $(UV) ## Open copies of the chapters in JupyterLab, in the directory lab
	@$(SYNC) --no-group test
	$(BIN)/python -m tools.lab

bench: $(UV) ## Time each job beside their peers
	@$(SYNC) --group bench
	$(BIN)/python benchmarks/run.py

timings: setup ## Time whole commands, on small and large inputs
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/planning.py

calibrate: setup ## Search the choices that the gap study leaves open
	$(BIN)/python -m tools.calibrate

predictor: setup ## Refit the predictor of percent correct to the human data
	$(BIN)/python -m tools.predictor

voices: setup ## Renew the recordings and the stored results of the real voices (needs MBROLA)
	$(BIN)/python -m tools.voices

recognise: $(UV) ## Have a speech recogniser choose among the nine words in each voice
	@$(SYNC) --group recogniser
	$(BIN)/python benchmarks/recognise.py

clean: ## Delete the rendered book, its results and its cache
	rm -rf _build

# A system Python may lack pip or venv, but seldom both.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv || \
		{ $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv; }
