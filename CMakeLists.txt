cmake_minimum_required(VERSION 3.25)
project(kernlaw VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Conformance checker and test oracle for float32 tensor kernels")

option(KERNLAW_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KERNLAW_WERROR "Make compiler warnings errors" OFF)
option(KERNLAW_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Module.cmake)

foreach(module core oracle impl generators laws subjects runner)
  add_subdirectory(${module})
endforeach()

if(KERNLAW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
