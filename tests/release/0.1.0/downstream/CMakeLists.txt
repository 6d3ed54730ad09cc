cmake_minimum_required(VERSION 3.25)
project(downstream LANGUAGES C)

option(WITH_CXX "Build the tests that use kernlaw's C++ libraries" ON)
set(KERNLAW_GIT_URL "" CACHE STRING "Where to fetch kernlaw from. If empty, an installed one is used")
set(KERNLAW_GIT_TAG main CACHE STRING "The commit to fetch")

if(WITH_CXX)
  enable_language(CXX)
endif()
if(KERNLAW_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(kernlaw GIT_REPOSITORY ${KERNLAW_GIT_URL} GIT_TAG ${KERNLAW_GIT_TAG})
  FetchContent_MakeAvailable(kernlaw)
else()
  find_package(kernlaw 0.1 REQUIRED)
endif()
enable_testing()

add_library(right_add MODULE add.c)
target_link_libraries(right_add PRIVATE kernlaw::subject)
kernlaw_add_test(NAME right_add SUBJECT right_add ALLOW zero-sign ARGS --require add --cases 100)

# The same kernel with a planted bug. The test passes only if kernlaw names it.
add_library(wrong_add MODULE add.c)
target_link_libraries(wrong_add PRIVATE kernlaw::subject)
target_compile_definitions(wrong_add PRIVATE SKIP_TAIL)
kernlaw_add_test(NAME wrong_add SUBJECT wrong_add ARGS --law add_cells --cases 100)
set_tests_properties(wrong_add PROPERTIES PASS_REGULAR_EXPRESSION "was never written")

if(WITH_CXX)
  find_package(GTest REQUIRED)
  add_executable(library_test library_test.cpp)
  target_link_libraries(library_test PRIVATE
    kernlaw::oracle kernlaw::impl kernlaw::generators kernlaw::laws GTest::gmock_main)
  add_test(NAME library COMMAND library_test)
  set_tests_properties(library PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endif()
