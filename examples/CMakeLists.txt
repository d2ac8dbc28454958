# Builds the example against an installed tensortap.
cmake_minimum_required(VERSION 3.21)
project(example LANGUAGES C)

find_package(tensortap REQUIRED)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE tensortap::tensortap)

add_executable(run_model_static run_model.c)
target_link_libraries(run_model_static PRIVATE tensortap::tensortap-static)
