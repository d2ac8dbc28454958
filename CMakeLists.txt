cmake_minimum_required(VERSION 3.21)
project(tensortap VERSION 0.1.0 LANGUAGES C)

option(TENSORTAP_BUILD_TESTS "Build the benchmarks and the unit tests, which need cmocka" ON)
option(TENSORTAP_WERROR "Treat warnings as errors" OFF)
option(TENSORTAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(TENSORTAP_LLAMA_CPP "" CACHE PATH "llama.cpp's source, to build the ggml plug-in for it")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# Every .c file under a listed folder is built, so a new op or kernel needs no line here.
function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

sources_in(core_sources
  src/base src/tensor src/graph src/ops src/onnx src/passes src/plan src/kernels/scalar
  src/backends/reference src/backends/cpu src/backends/qnn src/session)
list(APPEND core_sources src/kernels/kernels.c)

# An instruction set's flags apply to its folder alone, so the rest runs on any processor.
function(add_instruction_set folder)
  sources_in(sources src/kernels/${folder})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}")
  set(core_sources ${core_sources} ${sources} PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass hoists loads until a tile's sums no longer fit in registers.
  set(keep_order $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_instruction_set(neon ${keep_order})
  add_instruction_set(dotprod ${keep_order} -march=armv8.2-a+fp16+dotprod)
  add_instruction_set(i8mm ${keep_order} -march=armv8.2-a+i8mm)
endif()

add_library(core OBJECT ${core_sources})
target_include_directories(core PUBLIC include PRIVATE src)
target_compile_definitions(core PRIVATE TAP_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC
  nanopb::protobuf-nanopb-static Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(tensortap)
target_link_libraries(tensortap PUBLIC core)

# The tools' library holds the core too: a program links one or the other.
sources_in(tools_sources src/io src/debug)
add_library(tensortap-tools ${tools_sources})
target_include_directories(tensortap-tools PRIVATE src)
target_link_libraries(tensortap-tools
  PUBLIC core PRIVATE PkgConfig::jansson PkgConfig::minizip PkgConfig::stb PkgConfig::zlib)

add_executable(tensortap-worker worker/main.c)
target_include_directories(tensortap-worker PRIVATE src)
target_link_libraries(tensortap-worker PRIVATE tensortap-tools)

sources_in(cli_sources cli)
add_executable(tensortap-cli ${cli_sources})
set_target_properties(tensortap-cli PROPERTIES OUTPUT_NAME tensortap)
target_link_libraries(tensortap-cli PRIVATE tensortap-tools PkgConfig::jansson)
add_dependencies(tensortap-cli tensortap-worker)

if(TENSORTAP_LLAMA_CPP)
  add_subdirectory(integrations/ggml)
endif()

if(TENSORTAP_BUILD_TESTS)
  add_executable(plan_probe bench/plan_probe.c)
  target_link_libraries(plan_probe PRIVATE tensortap-tools)
  add_executable(peak bench/peak.c)
  target_compile_options(peak PRIVATE -ffp-contract=fast)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_CROSSCOMPILING)
    target_compile_options(peak PRIVATE -march=native)
  endif()
  # The benchmark reports the size of this.
  add_library(stripped_core SHARED)
  target_link_libraries(stripped_core PRIVATE core)
  target_link_options(stripped_core PRIVATE LINKER:--strip-all)
  # Workers whose target goes wrong on purpose, for the debugger's tests.
  foreach(worker faulty_worker fragile_worker)
    add_executable(${worker} worker/main.c tests/faults/${worker}.c)
    target_include_directories(${worker} PRIVATE src)
    target_link_libraries(${worker} PRIVATE tensortap-tools)
    target_link_options(${worker} PRIVATE LINKER:--wrap=tap_session_create)
  endforeach()
  target_link_options(fragile_worker PRIVATE LINKER:--wrap=tap_version)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
