# Each target does the set-up it needs. docs/install.md lists the variables.
.PHONY: setup demo web test lint

ENV := . scripts/env.sh &&

setup:
	@sh scripts/setup.sh

demo: setup
	$(ENV) python -m cl_learner.ros.demo $(ARGS)

web: setup
	$(ENV) python -m cl_learner.ros.web_demo $(ARGS)

# The tests start hundreds of processes, which should not each compile the package again.
test: setup
	$(ENV) PYTHONDONTWRITEBYTECODE= ROS_PYTHON_CHECK_FIELDS=1 pytest -n 2 --dist loadfile $(ARGS)

lint: setup
	$(ENV) ruff check . && ruff format --check . && mypy && lint-imports
