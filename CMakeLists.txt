cmake_minimum_required(VERSION 3.21)
project(tensortap VERSION 0.1.0 LANGUAGES C)

option(TENSORTAP_BUILD_TESTS "Build the benchmarks and the unit tests, which need cmocka" ON)
option(TENSORTAP_WERROR "Treat warnings as errors" OFF)
option(TENSORTAP_BUNDLE_DEPENDENCIES "Download the libraries that it needs, and build them in" OFF)
set(TENSORTAP_SANITIZE "" CACHE STRING "A list of sanitizers, as for -fsanitize")
set(TENSORTAP_DEVICE_WORKERS "" CACHE STRING "Workers of other builds, to install with this one")
set(TENSORTAP_LLAMA_CPP "" CACHE PATH "llama.cpp's source, to build the ggml plug-in for it")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# Every .c file under a listed folder is built, so a new op or kernel needs no line here.
function(sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

sources_in(core_sources
  src/base src/tensor src/quant src/graph src/ops src/formats src/rewrite src/passes src/plan
  src/kernels/scalar src/backends/reference src/backends/cpu src/backends/qnn src/session src/remote)
list(APPEND core_sources src/kernels/kernels.c)

# Everything else is ISO C, and sees no system declarations.
file(GLOB os_sources CONFIGURE_DEPENDS src/os/*.c)
if(WIN32)
  list(FILTER os_sources EXCLUDE REGEX "_posix[.]c$")
else()
  list(FILTER os_sources EXCLUDE REGEX "_windows[.]c$")
  set_source_files_properties(${os_sources} PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
endif()
list(APPEND core_sources ${os_sources})

# An instruction set's flags apply to its folder alone, so the rest runs on any processor.
function(add_instruction_set folder)
  sources_in(sources src/kernels/${folder})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}")
  set(core_sources ${core_sources} ${sources} PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avxvnni ${avx2} -mavxvnni)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512vnni ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass hoists loads until a tile's sums no longer fit in registers.
  set(keep_order $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_instruction_set(neon ${keep_order})
  add_instruction_set(dotprod ${keep_order} -march=armv8.2-a+fp16+dotprod)
  add_instruction_set(i8mm ${keep_order} -march=armv8.2-a+dotprod+i8mm)
endif()

sources_in(tools_sources src/io src/debug src/quantizer)
add_library(core OBJECT ${core_sources})
add_library(tools OBJECT ${tools_sources})
foreach(objects core tools)
  target_include_directories(${objects} PRIVATE include src)
  target_compile_definitions(${objects} PRIVATE TAP_VERSION="${PROJECT_VERSION}")
  set_target_properties(${objects} PROPERTIES C_VISIBILITY_PRESET hidden)
endforeach()

set(core_needs Threads::Threads ${CMAKE_DL_LIBS} m)
set(tools_needs dependency::jansson dependency::minizip dependency::stb dependency::zlib)
target_link_libraries(core PRIVATE ${core_needs})
target_link_libraries(tools PRIVATE ${tools_needs})

# Makes a static and a shared library. FLAGS stand for NEEDS once the static one is installed.
function(add_libraries name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "EXPORT" "OBJECTS;NEEDS;FLAGS")
  add_library(${name} STATIC ${its_OBJECTS})
  add_library(${name}-shared SHARED ${its_OBJECTS})
  foreach(library ${name} ${name}-shared)
    target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${its_NEEDS}>")
    target_include_directories(${library} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
  target_link_libraries(${name} INTERFACE "$<INSTALL_INTERFACE:${its_FLAGS}>")
  set_target_properties(${name} PROPERTIES
    EXPORT_NAME ${its_EXPORT}-static TENSORTAP_LINK_FLAGS "${its_FLAGS}")
  set_target_properties(${name}-shared PROPERTIES
    EXPORT_NAME ${its_EXPORT} OUTPUT_NAME ${name} SOVERSION 0)
endfunction()

set(core_flags -pthread -ldl -lm)
add_libraries(tensortap EXPORT tensortap
  OBJECTS $<TARGET_OBJECTS:core>
  NEEDS ${core_needs}
  FLAGS ${core_flags})
# The tools' library holds the core too: a program links one or the other.
add_libraries(tensortap-tools EXPORT tools
  OBJECTS $<TARGET_OBJECTS:core> $<TARGET_OBJECTS:tools>
  NEEDS ${tools_needs} ${core_needs}
  FLAGS -ljansson -lminizip -lstb -lz ${core_flags})

add_executable(tensortap-worker worker/main.c)
target_include_directories(tensortap-worker PRIVATE src)
target_link_libraries(tensortap-worker PRIVATE tensortap)

sources_in(cli_sources cli)
add_executable(tensortap-cli ${cli_sources})
set_target_properties(tensortap-cli PROPERTIES OUTPUT_NAME tensortap)
target_include_directories(tensortap-cli PRIVATE src)
target_link_libraries(tensortap-cli PRIVATE tensortap-tools dependency::jansson)
add_dependencies(tensortap-cli tensortap-worker)

if(WIN32)
  # The manifest makes arguments and variables UTF-8, as paths are everywhere in tensortap.
  foreach(program tensortap-cli tensortap-worker)
    target_link_options(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/windows.manifest)
  endforeach()
endif()

include(cmake/install.cmake)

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
  # Workers whose target goes wrong on purpose, for the debugger's tests.
  foreach(worker faulty_worker fragile_worker miscompiling_worker)
    add_executable(${worker} worker/main.c tests/faults/${worker}.c)
    target_include_directories(${worker} PRIVATE src)
    target_link_libraries(${worker} PRIVATE tensortap)
  endforeach()
  target_link_options(faulty_worker PRIVATE LINKER:--wrap=tap_session_create)
  target_link_options(fragile_worker PRIVATE LINKER:--wrap=tap_session_create,--wrap=tap_version)
  target_link_options(miscompiling_worker PRIVATE LINKER:--wrap=tap_patch_node)
  # What stands for a device's libraries, and what confines the tests' adbd.
  add_library(thin_qnn MODULE tests/faults/thin_qnn.c)
  target_include_directories(thin_qnn PRIVATE src)
  add_library(cdsprpc MODULE tests/faults/fake_fastrpc.c)
  add_executable(no_vsock tests/devices/no_vsock.c)
  add_library(drain_log MODULE tests/ggml/drain_log.c)
  foreach(program plan_probe peak faulty_worker fragile_worker thin_qnn cdsprpc no_vsock)
    target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  endforeach()
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
