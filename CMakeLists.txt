cmake_minimum_required(VERSION 3.25)
project(kernlaw VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Conformance checker and test oracle for float32 tensor kernels")

option(KERNLAW_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KERNLAW_BENCH "Offer the programs of scripts/bench as targets" OFF)
option(KERNLAW_WERROR "Make compiler warnings errors" OFF)
option(KERNLAW_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(exclusion "")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  # A kernel project may well use -ffast-math or -Werror, and kernlaw would inherit them.
  add_compile_options(-fno-fast-math -Wno-error)
  add_link_options(-fno-fast-math)
  # It builds only the parts that it uses, and installs none.
  set(exclusion EXCLUDE_FROM_ALL)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Module.cmake)

foreach(module core oracle impl generators laws subjects runner)
  add_subdirectory(${module} ${exclusion})
endforeach()

include(cmake/PublicTargets.cmake)
include(cmake/AddTest.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()

if(KERNLAW_BENCH)
  add_subdirectory(bench)
endif()

if(KERNLAW_TESTS)
  find_package(GTest QUIET)
  find_program(KERNLAW_PYTHON python3 HINTS /usr/bin)
  find_package(Eigen3 QUIET NO_MODULE)
  if(GTest_FOUND AND Eigen3_FOUND AND KERNLAW_PYTHON)
    enable_testing()
    add_subdirectory(examples/eigen)
    add_subdirectory(tests)
    # scripts/test-packaging builds these. The target only tells clang-tidy how to compile them.
    add_library(downstream_sources OBJECT EXCLUDE_FROM_ALL
      examples/downstream/add.c examples/downstream/library_test.cpp)
    target_link_libraries(downstream_sources PRIVATE kernlaw::subject kernlaw::impl kernlaw::laws)
  else()
    message(NOTICE "kernlaw: the tests are skipped, since they need GoogleTest, Eigen and Python 3")
  endif()
endif()
