find_package(GTest REQUIRED)

# One test program, NAME_tests, of the sources in tests/NAME.
function(kernlaw_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock_main)
  kernlaw_compile_options(${name}_tests)
  kernlaw_unite_folders(${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

kernlaw_tests(core kernlaw::core PkgConfig::KERNLAW_HWY)
target_compile_definitions(core_tests PRIVATE KERNLAW_DOCS="${PROJECT_SOURCE_DIR}/docs")
kernlaw_tests(formulas kernlaw::formulas)
kernlaw_tests(oracle kernlaw::oracle Boost::headers PkgConfig::KERNLAW_MPFR PkgConfig::KERNLAW_HWY)
kernlaw_tests(impl kernlaw::impl)
kernlaw_tests(laws kernlaw::laws kernlaw::impl)
# The longest tests run apart, beside the others.
set(elsewhere Tuning.*:Declaring/*)
if(NOT KERNLAW_SANITIZE)
  # The default run of cli_check holds both subjects to every law in float32, on more cases.
  string(APPEND elsewhere :All/Laws.HoldOnThe*)
endif()
set_tests_properties(laws PROPERTIES ENVIRONMENT GTEST_FILTER=-${elsewhere} COST 100)
foreach(limits nothing raw contiguous even_and_aligned short_extents)
  add_test(NAME bit_exact_${limits} COMMAND laws_tests --gtest_brief=1 --gtest_filter=Declaring/*/${limits})
endforeach()
add_test(NAME laws_tuning COMMAND laws_tests --gtest_brief=1 --gtest_filter=Tuning.*)
kernlaw_tests(subjects kernlaw::subjects kernlaw::laws)
kernlaw_tests(audit kernlaw::audit)
kernlaw_tests(runner kernlaw::runner)

# A program written against the release. It is compiled unoptimised, since that is quickest.
add_executable(release_tests release/0.1.0/downstream/library_test.cpp)
target_link_libraries(release_tests PRIVATE
  kernlaw::oracle kernlaw::impl kernlaw::generators kernlaw::laws GTest::gmock_main)
kernlaw_compile_options(release_tests)
target_compile_options(release_tests PRIVATE -O0)
add_test(NAME release COMMAND release_tests --gtest_brief=1)
set_tests_properties(release PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

# The program as users run it, one test for each file. Debian's interpreter is the one that has its packages.
find_program(KERNLAW_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REPLACE test_ cli_ name ${name})
  set(python ${KERNLAW_PYTHON})
  if(script MATCHES "/cli/package/[^/]*$")
    # The package runs kernels in the test's own process, so that should have PyTorch if any has.
    set(python sh -c "exec \"\${KERNLAW_TORCH_PYTHON:-$0}\" \"$@\"" ${KERNLAW_PYTHON})
  endif()
  add_test(NAME ${name} COMMAND ${python} -B -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "KERNLAW=$<TARGET_FILE:kernlaw_cli>")
endforeach()

# The tests of references, which import PyTorch. Without an interpreter that has it they are skipped.
file(GLOB scripts CONFIGURE_DEPENDS torch/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  string(REPLACE test_ torch_ name ${name})
  add_test(NAME ${name} COMMAND sh -c "exec \"\${KERNLAW_TORCH_PYTHON:?is not set}\" \"$@\"" sh
    -B -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "KERNLAW=$<TARGET_FILE:kernlaw_cli>"
    SKIP_REGULAR_EXPRESSION "KERNLAW_TORCH_PYTHON: is not set")
endforeach()

# The longest tests start first, so that no core idles at the end.
set_tests_properties(cli_libraries cli_manual cli_check torch_check_reference torch_grade torch_hardware_freedoms
  torch_reference_audit PROPERTIES COST 50)

# Sources that their own scripts build. This target is never built; it tells clang-tidy how to parse them.
set(top ${PROJECT_SOURCE_DIR})
file(GLOB others CONFIGURE_DEPENDS ${top}/tools/fuzz/*.cpp ${top}/tools/mutation/*.cpp ${top}/examples/downstream/*.c*
  ${top}/examples/onednn/*.cpp ${top}/subjects/templates/*.c)
add_library(lint_only OBJECT EXCLUDE_FROM_ALL ${others})
configure_file(${top}/subjects/include/kernlaw/subject.h lint/kernlaw_subject.h COPYONLY)
target_include_directories(lint_only PRIVATE ${top} ${CMAKE_CURRENT_BINARY_DIR}/lint)
target_link_libraries(lint_only PRIVATE kernlaw::runner GTest::gtest)
