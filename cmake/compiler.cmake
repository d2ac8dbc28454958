set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# Without contraction a result does not depend on what the compiler chose to fuse; the kernels ask
# for each multiply-add by name. Fields left out of an initialiser are meant to be zero.
add_compile_options(-ffp-contract=off -fno-math-errno $<$<NOT:$<BOOL:${WIN32}>>:-fno-semantic-interposition>
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers)

# In C an enum's constant is an int, and is used as one here.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-enum-float-conversion>)

if(TENSORTAP_WERROR)
  add_compile_options(-Werror)
endif()

if(TENSORTAP_SANITIZE)
  set(sanitizers -fsanitize=${TENSORTAP_SANITIZE} -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
  add_compile_definitions(TAP_SANITIZES)
endif()
if(TENSORTAP_SANITIZE MATCHES address)
  add_compile_definitions(TAP_SANITIZES_ADDRESSES)
endif()
if(TENSORTAP_SANITIZE MATCHES fuzzer)
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

# A phone may have pages of 16 KB, and before r28 the NDK aligns only to 4.
if(ANDROID)
  add_link_options(LINKER:-z,max-page-size=16384)
endif()
