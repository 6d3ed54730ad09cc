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
kernlaw_tests(runner kernlaw::runner)
