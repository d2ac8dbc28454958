# Cross-compiles for a phone with the NDK. docs/devices.md says what has been tested.

foreach(variable ANDROID_NDK ANDROID_NDK_HOME ANDROID_NDK_ROOT)
  if(NOT ndk AND EXISTS "$ENV{${variable}}/build/cmake/android.toolchain.cmake")
    set(ndk "$ENV{${variable}}")
  endif()
endforeach()
if(NOT ndk)
  message(FATAL_ERROR "Set ANDROID_NDK to the folder of Android's NDK, which "
                      "`sdkmanager --install 'ndk;28.2.13676358'` gets")
endif()

set(ANDROID_ABI arm64-v8a)
set(ANDROID_PLATFORM android-28) # the first with aligned_alloc and posix_spawn
set(ANDROID_STL none)
include(${ndk}/build/cmake/android.toolchain.cmake)
