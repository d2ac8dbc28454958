# Makes a target dependency::<name> for each library that the tools use. The core needs only the C
# library.

find_package(Threads REQUIRED)

set(missing_packages)

# `package` is Debian's.
function(find_dependency name package header library)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    set(missing_packages ${missing_packages} ${package} PARENT_SCOPE)
    return()
  endif()
  add_library(dependency::${name} UNKNOWN IMPORTED)
  set_target_properties(dependency::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

if(TENSORTAP_BUNDLE_DEPENDENCIES)
  include(cmake/bundle.cmake)
else()
  find_dependency(jansson libjansson-dev jansson.h jansson)
  find_dependency(minizip libminizip-dev minizip/unzip.h minizip)
  find_dependency(stb libstb-dev stb/stb_image_resize.h stb)
  find_dependency(zlib zlib1g-dev zlib.h z)
endif()

if(TENSORTAP_BUILD_TESTS)
  find_dependency(cmocka libcmocka-dev cmocka.h cmocka)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "tensortap needs libraries that are not installed. On Debian and Ubuntu:\n"
                      "  apt install ${names}\n"
                      "Or have them built, with -DTENSORTAP_BUNDLE_DEPENDENCIES=ON.")
endif()
