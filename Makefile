# Each target does the set-up it needs. docs/install.md lists the variables.
.PHONY: setup demo web test quick lint

ENV := . scripts/env.sh &&
# The tests start hundreds of processes, which should not each compile the package again, nor
# each keep all cores spinning.
PYTEST := $(ENV) PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 ROS_PYTHON_CHECK_FIELDS=1 pytest --dist loadfile

setup:
	@sh scripts/setup.sh

demo: setup
	$(ENV) python -m cl_learner.ros.demo $(ARGS)

web: setup
	$(ENV) python -m cl_learner.ros.web_demo $(ARGS)

# Three at a time, as the tests of the nodes mostly wait.
test: setup
	$(PYTEST) -n 3 $(ARGS)

quick: setup
	$(PYTEST) -n 2 -m "not slow" --ignore test/ros --ignore test/web $(ARGS)

lint: setup node_modules
	$(ENV) ruff check . && ruff format --check . && mypy && lint-imports
	node_modules/.bin/eslint cl_learner/web/page

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund && touch $@
