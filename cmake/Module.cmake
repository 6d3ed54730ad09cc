# The flags of everything that this project compiles.
function(kernlaw_compile_options target)
  # Without -ffp-contract=off, g++ fuses a multiplication and an addition into one rounding.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
    # g++ 12 reports overlaps that cannot happen inside std::string's operator+.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    # From version 13 it takes any reference that a function returns to be into a temporary argument.
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,13>>:-Wno-dangling-reference>
    $<$<BOOL:${KERNLAW_WERROR}>:-Werror>)
  if(KERNLAW_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# Compiles each folder of a target as one unit. Most of a file's cost is the headers and templates that it shares with
# its neighbours. So names in unnamed namespaces must differ within a folder.
function(kernlaw_unite_folders target)
  if(NOT KERNLAW_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # A Highway source includes itself once for each SIMD target.
  list(FILTER sources EXCLUDE REGEX "/simd/")
  foreach(source ${sources})
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET folder PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes the library kernlaw::NAME of the sources under the current folder.
# A module is on the include path only of targets that link it, so the compiler enforces the layering.
function(kernlaw_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/runner/main/[^/]*$")
  add_library(kernlaw_${name} STATIC ${sources})
  add_library(kernlaw::${name} ALIAS kernlaw_${name})

  set(root ${PROJECT_BINARY_DIR}/modules/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  target_include_directories(kernlaw_${name} PUBLIC
    $<BUILD_INTERFACE:${root}> $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(kernlaw_${name} PUBLIC cxx_std_20)
  kernlaw_compile_options(kernlaw_${name})
  kernlaw_unite_folders(kernlaw_${name})
  # At -O2 alone, g++ vectorises no loop of unknown length, such as those that fill and scan cells.
  if(name MATCHES "^(core|oracle|generators|laws|subjects|audit)$")
    target_compile_options(kernlaw_${name} PRIVATE -ftree-vectorize)
  endif()
  if(NOT name STREQUAL impl)
    # A whole folder passes the size at which g++ stops inlining even the smallest functions.
    target_compile_options(kernlaw_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=large-unit-insns=60000>)
  endif()
endfunction()
