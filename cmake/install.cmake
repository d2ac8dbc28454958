# The component "runtime" is what a wheel holds. "development" is the rest.

include(CMakePackageConfigHelpers)

install(TARGETS tensortap-cli tensortap-worker COMPONENT runtime)
install(TARGETS tensortap-tools-shared EXPORT tensortap
  RUNTIME COMPONENT runtime
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT runtime)

# Workers for devices, each as <build>=<path>; see src/remote/platform.c.
foreach(entry ${TENSORTAP_DEVICE_WORKERS})
  string(REGEX MATCH "^([^=]+)=(.+)" entry ${entry})
  install(PROGRAMS ${CMAKE_MATCH_2} TYPE BIN RENAME tensortap-worker-${CMAKE_MATCH_1}
    COMPONENT runtime)
endforeach()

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
