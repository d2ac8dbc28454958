add_compile_definitions(_GNU_SOURCE)
add_custom_target(kernel_tests)

add_library(kernel_support OBJECT kernel_support.c emulated/avx512vnni.c emulated/avxvnni.c)
target_include_directories(kernel_support PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(kernel_support PRIVATE TAP_EMULATES_SIMD)
target_compile_options(kernel_support PRIVATE -Wno-psabi -O1)
target_link_libraries(kernel_support PRIVATE dependency::cmocka)

# One program per file. models.py writes the models that they load.
file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} support.c)
  if(name MATCHES "^kernel_")
    target_link_libraries(${name} PRIVATE kernel_support)
    add_dependencies(kernel_tests ${name})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE MODELS="${PROJECT_SOURCE_DIR}/build/unit_models")
  set(library tensortap)
  if(name MATCHES "^tools_|^allocation_")
    set(library tensortap-tools)
  endif()
  target_link_libraries(${name} PRIVATE ${library} dependency::cmocka)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_compile_definitions(tools_debug_test PRIVATE WORKER="$<TARGET_FILE:tensortap-worker>")
target_link_options(allocation_test PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)

add_executable(export_models export_models.c)
target_include_directories(export_models PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(export_models PRIVATE tensortap)
set_target_properties(export_models PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(run_model ${PROJECT_SOURCE_DIR}/examples/run_model.c)
target_link_libraries(run_model PRIVATE tensortap)
add_test(NAME example COMMAND run_model ${PROJECT_SOURCE_DIR}/examples/small_cnn.onnx)
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION "block: 1x8x8x8.*scores 0.25")
