# The ggml plug-in, for the llama.cpp whose source is in TENSORTAP_LLAMA_CPP.

set(ggml ${TENSORTAP_LLAMA_CPP}/ggml)
if(NOT EXISTS ${ggml}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "'${TENSORTAP_LLAMA_CPP}' has no ggml/src/ggml-backend-impl.h; "
                      "give the top folder of llama.cpp's source")
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ggml}/CMakeLists.txt)
file(STRINGS ${ggml}/CMakeLists.txt lines REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
list(JOIN numbers . version)

# conda-forge's llama.cpp 9222 reports 0.12.0, and has the same interface as the source that
# scripts/setup.sh fetches for it.
set(hosts "\"${version}\"")
if(version STREQUAL 0.13.1)
  string(APPEND hosts ",\"0.12.0\"")
endif()

sources_in(sources ${CMAKE_CURRENT_SOURCE_DIR})
# ggml's functions stay undefined, and are found in the program that loads the plug-in.
add_library(ggml-tensortap MODULE ${sources})
target_include_directories(ggml-tensortap PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ggml-tensortap SYSTEM PRIVATE ${ggml}/include ${ggml}/src)
target_compile_definitions(ggml-tensortap PRIVATE BUILT_VERSION="${version}" HOST_VERSIONS=${hosts})
target_link_libraries(ggml-tensortap PRIVATE tensortap-tools)
target_link_options(ggml-tensortap PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
file(STRINGS ${ggml}/include/ggml-backend.h mmap_support REGEX "bool mmap_support;")
if(mmap_support)
  target_compile_definitions(ggml-tensortap PRIVATE HAS_MMAP_SUPPORT)
endif()
