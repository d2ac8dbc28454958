# One program per parser. Without libFuzzer they are only compiled, so that they cannot rot.
add_custom_target(fuzzers)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.c)
if(TENSORTAP_SANITIZE MATCHES fuzzer)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source} support.c)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PRIVATE tensortap-tools)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  endforeach()
else()
  add_library(fuzz_targets OBJECT ${sources} support.c)
  target_include_directories(fuzz_targets PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
endif()
