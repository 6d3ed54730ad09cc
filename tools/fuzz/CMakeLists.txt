# A project of its own, since libFuzzer needs Clang. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(kernlaw_fuzz LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
set(KERNLAW_BUILD "" CACHE PATH "An ordinary build of kernlaw, for the code that reads no input")
file(REAL_PATH ../.. root)
include(${root}/cmake/Dependencies.cmake)
option(KERNLAW_UNITY "Compile each folder as one unit" ON)
include(${root}/cmake/Module.cmake)

add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
include_directories(${root} ${root}/core/include ${root}/oracle/include)

# The models are here because a case file's calls go through them as it is read.
file(GLOB sources CONFIGURE_DEPENDS ${root}/core/*.cpp ${root}/oracle/bit_exact/models/*.cpp)
foreach(file runner/cli/argument_files runner/cli/argument_nodes runner/cli/argument_numbers
    runner/cli/argument_values runner/formats/call_json runner/formats/case_file runner/formats/json
    runner/formats/npy runner/formats/reference_json runner/formats/safetensors runner/formats/stored_cells
    subjects/protocol/greeting subjects/protocol/protocol)
  list(APPEND sources ${root}/${file}.cpp)
endforeach()
add_library(readers OBJECT ${sources})
kernlaw_unite_folders(readers)

# Its folders are compiled whole, so they define again what is instrumented above. The first definition wins.
add_link_options(-Wl,--allow-multiple-definition)
foreach(module runner laws generators subjects oracle formulas impl core)
  list(APPEND the_rest ${KERNLAW_BUILD}/${module}/libkernlaw_${module}.a)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/formulas/*.cpp)
add_library(language OBJECT ${sources})
set_target_properties(language PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

file(GLOB sources CONFIGURE_DEPENDS ${root}/oracle/intervals/*.cpp ${root}/oracle/intervals/fast/*.cpp
  ${root}/oracle/reference/*.cpp)
add_library(intervals OBJECT ${sources})
kernlaw_unite_folders(intervals)

foreach(target argument_values case_file formula npy protocol recording safetensors)
  add_executable(${target} ${target}.cpp)
  target_link_libraries(${target} readers ${the_rest} rapidcheck fmt::fmt PkgConfig::KERNLAW_MPFR
    PkgConfig::KERNLAW_GMP PkgConfig::KERNLAW_HWY TBB::tbb tomlplusplus::tomlplusplus ZLIB::ZLIB ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(formula language)
target_link_libraries(recording language intervals)
