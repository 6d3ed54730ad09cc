# kernlaw_add_test(NAME name SUBJECT subject [ALLOW freedom...] [ARGS argument...])
#
# Adds a CTest test that runs `kernlaw check` in the current source folder. The subject is a shared or module
# library target, an executable target that speaks the protocol, or anything that --subject takes.
# The report goes to kernlaw-out/NAME in the current build folder, unless ARGS has --out.
function(kernlaw_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;SUBJECT" "ALLOW;ARGS")
  if("${arg_NAME}" STREQUAL "" OR "${arg_SUBJECT}" STREQUAL "" OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: kernlaw_add_test(NAME name SUBJECT subject [ALLOW freedom...] [ARGS argument...])")
  endif()

  set(subject "${arg_SUBJECT}")
  set(type "")
  if(TARGET "${arg_SUBJECT}")
    get_target_property(type ${arg_SUBJECT} TYPE)
    if(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
      set(subject "$<TARGET_FILE:${arg_SUBJECT}>")
    elseif(type STREQUAL "EXECUTABLE")
      # The path goes by the environment, so that the shell never reads it as a command.
      set(subject "cmd:exec \"$KERNLAW_SUBJECT_PROGRAM\"")
      set(environment "KERNLAW_SUBJECT_PROGRAM=$<TARGET_FILE:${arg_SUBJECT}>")
    else()
      message(FATAL_ERROR "kernlaw_add_test: ${arg_SUBJECT} is a ${type}. Make it a MODULE or SHARED library.")
    endif()
  endif()

  set(options "")
  foreach(freedom IN LISTS arg_ALLOW)
    list(APPEND options --allow ${freedom})
  endforeach()
  if(NOT ";${arg_ARGS}" MATCHES ";--out(;|=)")
    list(APPEND options --out "${CMAKE_CURRENT_BINARY_DIR}/kernlaw-out/${arg_NAME}")
  endif()
  add_test(NAME "${arg_NAME}" COMMAND kernlaw::cli check --subject "${subject}" ${options} ${arg_ARGS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  if(type STREQUAL "EXECUTABLE")
    set_tests_properties("${arg_NAME}" PROPERTIES ENVIRONMENT "${environment}")
  endif()

  # Under FetchContent the program is built only if a test needs it.
  if(TARGET kernlaw_cli AND NOT TARGET kernlaw_for_tests)
    add_custom_target(kernlaw_for_tests ALL)
    add_dependencies(kernlaw_for_tests kernlaw_cli)
  endif()
endfunction()
