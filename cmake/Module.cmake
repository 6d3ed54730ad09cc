# The flags of everything that this project compiles.
function(kernlaw_compile_options target)
  # Without -ffp-contract=off, g++ fuses a multiplication and an addition into one rounding.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
    # g++ 12 reports overlaps that cannot happen inside std::string's operator+.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${KERNLAW_WERROR}>:-Werror>)
  if(KERNLAW_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# Makes the library kernlaw::NAME of the sources in the current folder and in the given subfolders.
# A module is on the include path only of targets that link it, so the compiler enforces the layering.
function(kernlaw_module name)
  set(patterns *.cpp)
  foreach(folder ${ARGN})
    list(APPEND patterns ${folder}/*.cpp)
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(kernlaw_${name} STATIC ${sources})
  add_library(kernlaw::${name} ALIAS kernlaw_${name})

  set(root ${PROJECT_BINARY_DIR}/modules/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  target_include_directories(kernlaw_${name} PUBLIC
    $<BUILD_INTERFACE:${root}> $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(kernlaw_${name} PUBLIC cxx_std_20)
  kernlaw_compile_options(kernlaw_${name})
  # At -O2 alone, g++ vectorises no loop of unknown length, such as those that fill and scan cells.
  if(name MATCHES "^(core|oracle|generators|laws)$")
    target_compile_options(kernlaw_${name} PRIVATE -ftree-vectorize)
  endif()
endfunction()
