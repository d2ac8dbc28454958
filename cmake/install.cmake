# The component "runtime" is what a wheel holds. "development" is the rest.

include(CMakePackageConfigHelpers)

install(TARGETS tensortap-cli tensortap-worker COMPONENT runtime)
install(TARGETS tensortap-tools-shared EXPORT tensortap
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT runtime)

# Installs a dependency's licence and, if it is a shared library, a copy under its soname. Debian's
# static builds will not do instead: not all of them can be linked into a shared library.
function(bundle name)
  get_target_property(notice dependency::${name} TENSORTAP_NOTICE)
  file(REAL_PATH ${notice} notice)
  install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME ${name}.copyright
    COMPONENT runtime OPTIONAL)
  file(REAL_PATH ${${name}_LIBRARY} library)
  if(library MATCHES "([^/]+\\.so\\.[0-9]+)[^/]*$")
    install(FILES ${library} TYPE LIB RENAME ${CMAKE_MATCH_1} COMPONENT runtime)
  endif()
endfunction()

if(TENSORTAP_BUNDLE_DEPENDENCIES)
  foreach(name jansson minizip stb zlib)
    bundle(${name})
  endforeach()
  set_target_properties(tensortap-cli tensortap-worker tensortap-tools-shared PROPERTIES
    INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS tensortap-shared tensortap tensortap-tools EXPORT tensortap)
install(DIRECTORY include/tensortap TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tensortap)
install(EXPORT tensortap NAMESPACE tensortap:: FILE tensortap-config.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(tensortap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tensortap-config-version.cmake DESTINATION ${package_folder})

# Paths are relative to the file, so that the prefix may be chosen, or moved, after the build.
file(RELATIVE_PATH includes_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name tensortap tensortap-tools)
  get_target_property(private_libraries ${name} TENSORTAP_LINK_FLAGS)
  list(JOIN private_libraries " " private_libraries)
  configure_file(cmake/tensortap.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
