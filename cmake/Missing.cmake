# Stops with one message that names what was not found, and the Debian packages of the build.
function(kernlaw_stop_for_missing)
  file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../scripts/common.sh script)
  string(REGEX MATCH "\nbuild_packages=\\(([^)]*)\\)" match "${script}")
  string(REGEX REPLACE "[ \n]+" " " packages "${CMAKE_MATCH_1}")
  list(JOIN ARGN ", " missing)
  # CMake does not wrap a line that is indented.
  message(FATAL_ERROR "kernlaw cannot be built without: ${missing}. On Debian 12, run:\n"
    "  sudo apt-get install ${packages}")
endfunction()
