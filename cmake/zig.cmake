# Cross-compiles with the zig that `scripts/setup.sh zig` installs, for TENSORTAP_ZIG_TARGET.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENSORTAP_ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${TENSORTAP_ZIG_TARGET})
if(TENSORTAP_ZIG_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

set(zig ${CMAKE_CURRENT_LIST_DIR}/../scripts/zig.sh)
set(CMAKE_C_COMPILER ${zig} cc -target ${TENSORTAP_ZIG_TARGET})
set(CMAKE_RC_COMPILER ${zig}) # CMake wants one for Windows, but it is never run
set(CMAKE_C_ARCHIVE_CREATE "\"${zig}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
