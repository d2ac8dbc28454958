# scripts/setup.sh installs all of these on Debian.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(nanopb REQUIRED)

# For the tools only.
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
