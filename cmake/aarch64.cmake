# Cross-compiles for 64-bit Arm Linux, with what `scripts/setup.sh arm` installs.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

if(NOT DEFINED ENV{TENSORTAP_CACHE} AND NOT TENSORTAP_SYSROOT)
  message(FATAL_ERROR "Run 'source scripts/env.sh' first, or set TENSORTAP_SYSROOT")
endif()
set(TENSORTAP_SYSROOT "$ENV{TENSORTAP_CACHE}/sysroot-aarch64" CACHE PATH "The arm64 libraries")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENSORTAP_SYSROOT)

# The C library is the compiler's own, so this is only a place to search, and not its --sysroot.
set(CMAKE_FIND_ROOT_PATH ${TENSORTAP_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${TENSORTAP_SYSROOT}/usr/include)

set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_BUILD_RPATH ${TENSORTAP_SYSROOT}/usr/lib/aarch64-linux-gnu)
