# Cross-compiles for a phone with the NDK. This has never been run; see docs/devices.md.

if(NOT EXISTS "$ENV{ANDROID_NDK}/build/cmake/android.toolchain.cmake")
  message(FATAL_ERROR "Set ANDROID_NDK to the folder of Android's NDK")
endif()
if(NOT IS_DIRECTORY "$ENV{TENSORTAP_ANDROID_PREFIX}")
  message(FATAL_ERROR "Set TENSORTAP_ANDROID_PREFIX to a folder whose include and lib hold "
                      "arm64 Android builds of Jansson, minizip, stb and zlib")
endif()

set(ANDROID_ABI arm64-v8a)
set(ANDROID_PLATFORM android-28) # the first with aligned_alloc and posix_spawn
set(ANDROID_STL none)
include($ENV{ANDROID_NDK}/build/cmake/android.toolchain.cmake)
list(APPEND CMAKE_FIND_ROOT_PATH $ENV{TENSORTAP_ANDROID_PREFIX})
list(APPEND CMAKE_PREFIX_PATH $ENV{TENSORTAP_ANDROID_PREFIX})
