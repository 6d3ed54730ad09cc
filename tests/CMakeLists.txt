find_package(GTest REQUIRED)

# One test program, NAME_tests, of the sources in tests/NAME.
function(kernlaw_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gtest_main)
  kernlaw_compile_options(${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

kernlaw_tests(oracle kernlaw::oracle Boost::headers PkgConfig::KERNLAW_MPFR)
kernlaw_tests(impl kernlaw::impl)
kernlaw_tests(laws kernlaw::laws kernlaw::impl)
kernlaw_tests(subjects kernlaw::subjects kernlaw::laws)
kernlaw_tests(runner kernlaw::runner)

# The program as users run it, one test for each file. Debian's interpreter is the one that has its packages.
find_program(KERNLAW_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REPLACE test_ cli_ name ${name})
  add_test(NAME ${name} COMMAND ${KERNLAW_PYTHON} -B -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "KERNLAW=$<TARGET_FILE:kernlaw_cli>")
endforeach()
