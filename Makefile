# The real build is CMake's; see CMakePresets.json. Each target installs what it needs.

SHELL := bash
WITH_ENV := source scripts/env.sh &&

.PHONY: release debug sanitizers aarch64 demo test test-full lint bench format clean test-setup
.NOTPARALLEL:

release debug sanitizers:
	@scripts/setup.sh build
	@cmake --preset $@ --log-level=WARNING >/dev/null
	cmake --build --preset $@

aarch64:
	@scripts/setup.sh build arm
	@$(WITH_ENV) cmake --preset $@ --log-level=WARNING >/dev/null
	$(WITH_ENV) cmake --build --preset $@

demo: release
	@examples/demo.sh

test-setup:
	@scripts/setup.sh test qnn

test: test-setup release sanitizers aarch64
	$(WITH_ENV) python -m tests.unit.models build/unit_models
	$(WITH_ENV) ctest --test-dir build/sanitizers --output-on-failure --no-tests=error
	$(WITH_ENV) pytest -n 2 -m "not slow"

test-full: test
	@scripts/setup.sh browser
	$(WITH_ENV) pytest -n 2 -m slow

lint: test-setup release aarch64
	scripts/lint.sh

bench: test-setup release aarch64
	@scripts/setup.sh peers
	$(WITH_ENV) python -m bench.latency
	$(WITH_ENV) python -m bench.arm_estimate
	$(WITH_ENV) python -m bench.planning
	$(WITH_ENV) python -m bench.npu
	$(WITH_ENV) python -m bench.debugger

format: test-setup
	find include src cli worker tests examples bench -name '*.[ch]' -print0 | xargs -0 clang-format -i
	$(WITH_ENV) ruff format --quiet

clean:
	rm -rf build
