# Downloads the dependencies' sources, in the versions of Debian 12, and builds them into tensortap.

include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Sets <name>_SOURCE_DIR. The subfolder does not exist, so the library's own build is not used.
macro(fetch name file hash licence)
  FetchContent_Declare(${name} URL_HASH SHA256=${hash} SOURCE_SUBDIR none
    URL https://deb.debian.org/debian/pool/main/${file}
        https://archive.debian.org/debian/pool/main/${file})
  FetchContent_MakeAvailable(${name})
  install(FILES ${${name}_SOURCE_DIR}/${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}
    RENAME ${name}.copyright COMPONENT runtime)
endmacro()

fetch(jansson j/jansson/jansson_2.14.orig.tar.gz
  c739578bf6b764aa0752db9a2fdadcfe921c78f1228c7ec0bb47fa804c55d17b LICENSE)
fetch(stb libs/libstb/libstb_0.0~git20220908.8b5f1f3+ds.orig.tar.xz
  6949c8ff9f86d982cff1b384f1301a731cbaf3b3fa4d1728c7b48a02386d31d8 LICENSE)
fetch(zlib z/zlib/zlib_1.2.13.dfsg.orig.tar.bz2
  71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1 README)

set(made ${PROJECT_BINARY_DIR}/bundled)

function(add_bundled name headers)
  add_library(bundled-${name} STATIC ${ARGN})
  add_library(dependency::${name} ALIAS bundled-${name})
  target_include_directories(bundled-${name} SYSTEM PUBLIC ${made} ${headers})
  target_compile_options(bundled-${name} PRIVATE -w)
  set_target_properties(bundled-${name} PROPERTIES C_EXTENSIONS ON C_VISIBILITY_PRESET hidden)
endfunction()

file(GLOB sources ${jansson_SOURCE_DIR}/src/*.c)
add_bundled(jansson ${jansson_SOURCE_DIR}/src ${sources})
set(json_inline inline)
set(json_have_long_long 1)
set(json_have_localeconv 1)
set(json_have_atomic_builtins 1)
set(json_have_sync_builtins 1)
configure_file(${jansson_SOURCE_DIR}/src/jansson_config.h.in ${made}/jansson_config.h @ONLY)
file(CONFIGURE OUTPUT ${made}/jansson_private_config.h CONTENT "")
target_compile_definitions(bundled-jansson PRIVATE HAVE_STDINT_H HAVE_UNISTD_H HAVE_ATOMIC_BUILTINS)

file(COPY ${stb_SOURCE_DIR}/stb_image.h ${stb_SOURCE_DIR}/stb_image_resize.h DESTINATION ${made}/stb)
file(CONFIGURE OUTPUT ${made}/stb.c
  CONTENT "#include <stb/stb_image.h>\n#include <stb/stb_image_resize.h>\n")
add_bundled(stb ${made} ${made}/stb.c)
target_compile_definitions(bundled-stb PRIVATE STB_IMAGE_IMPLEMENTATION STB_IMAGE_RESIZE_IMPLEMENTATION)

set(sources adler32 crc32 inffast inflate inftrees zutil)
list(TRANSFORM sources REPLACE ".+" ${zlib_SOURCE_DIR}/\\0.c)
add_bundled(zlib ${zlib_SOURCE_DIR} ${sources})

set(minizip ${zlib_SOURCE_DIR}/contrib/minizip)
add_bundled(minizip ${zlib_SOURCE_DIR}/contrib ${minizip}/unzip.c ${minizip}/ioapi.c)
target_link_libraries(bundled-minizip PUBLIC bundled-zlib)
