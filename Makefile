# The real build is CMake's; see CMakePresets.json. Each target installs what it needs.

SHELL := bash
WITH_ENV := source scripts/env.sh &&

.PHONY: release debug sanitizers races fuzzers ggml ggml-newest ggml-sanitizers python demo
.PHONY: aarch64 android static windows windows-arm64 wheels
.PHONY: test test-full test-ggml test-setup fuzz lint bench format clean
.NOTPARALLEL:

release debug sanitizers races fuzzers:
	@scripts/setup.sh build
	@cmake --preset $@ --log-level=WARNING >/dev/null
	cmake --build --preset $@

aarch64:
	@scripts/setup.sh build arm
	@$(WITH_ENV) cmake --preset $@ --log-level=WARNING >/dev/null
	$(WITH_ENV) cmake --build --preset $@

android static windows windows-arm64:
	@scripts/setup.sh cmake $(if $(filter android,$@),,zig)
	@cmake --preset $@ --log-level=WARNING >/dev/null
	cmake --build --preset $@

wheels: static
	@scripts/setup.sh wheels
	scripts/wheels.sh

# `make ggml LLAMA_CPP=<folder>` builds the plug-in for a llama.cpp of your own.
LLAMA_SOURCE := $(if $(LLAMA_CPP),$(LLAMA_CPP),$$TENSORTAP_CACHE/llama.cpp/source)
BUILD_PLUGIN = $(WITH_ENV) cmake --preset $(1) --log-level=WARNING \
	-DTENSORTAP_LLAMA_CPP="$$(realpath -m "$(LLAMA_SOURCE)")" >/dev/null && \
	cmake --build --preset $(1) --target ggml-tensortap tensortap-worker

ggml:
	@scripts/setup.sh build $(if $(LLAMA_CPP),,ggml)
	@$(call BUILD_PLUGIN,release)
	install -D -t build/ggml build/release/lib/libggml-tensortap.so build/release/bin/tensortap-worker

# The same for the newest ggml, after which the usual one is configured again.
ggml-newest:
	@scripts/setup.sh newest-ggml
	@$(WITH_ENV) $(MAKE) ggml LLAMA_CPP="$$TENSORTAP_CACHE/llama.cpp/newest"
	rm -rf build/ggml-newest && mv build/ggml build/ggml-newest
	@$(MAKE) ggml

ggml-sanitizers: ggml
	@$(call BUILD_PLUGIN,sanitizers)

# The package as a wheel lays it out, for the tests.
python: release
	rm -rf build/python && mkdir build/python && cp -r python/tensortap build/python
	cmake --install build/release --component runtime --prefix build/python/tensortap >/dev/null

demo: release
	@examples/demo.sh

test-setup:
	@scripts/setup.sh test qnn

test: test-setup python sanitizers races fuzzers aarch64 ggml-sanitizers
	@scripts/setup.sh llama zig
	$(WITH_ENV) python -m tests.unit.models build/unit_models
	$(WITH_ENV) ctest --test-dir build/sanitizers --output-on-failure --no-tests=error
	build/races/tests/unit/sharing_test
	$(WITH_ENV) pytest -n 2 -m "not slow and not campaign"

test-full: test ggml-newest static windows windows-arm64 wheels
	@scripts/setup.sh browser devices wine
	$(WITH_ENV) pytest -n 2 -m slow

test-ggml: test-setup release ggml-newest ggml-sanitizers
	@scripts/setup.sh llama
	$(WITH_ENV) pytest -n 2 tests/ggml

fuzz: test-setup release fuzzers
	$(WITH_ENV) pytest -n 2 -m campaign -rP

lint: test-setup release aarch64 ggml
	@scripts/setup.sh zig
	scripts/lint.sh

bench: test-setup release aarch64 ggml
	@scripts/setup.sh peers llama
	$(WITH_ENV) python -m bench.latency
	$(WITH_ENV) python -m bench.mnn
	$(WITH_ENV) python -m bench.arm_estimate
	$(WITH_ENV) python -m bench.planning
	$(WITH_ENV) python -m bench.scaling
	$(WITH_ENV) python -m bench.llama
	$(WITH_ENV) python -m bench.npu
	$(WITH_ENV) python -m bench.debugger

format: test-setup
	find include src cli worker integrations tests examples bench -name '*.[ch]' -print0 | xargs -0 clang-format -i
	$(WITH_ENV) ruff format --quiet

clean:
	rm -rf build
