include(${CMAKE_CURRENT_LIST_DIR}/FindPackages.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Missing.cmake)

_kernlaw_find_packages(GLOBAL Threads Boost CLI11 nlohmann_json tomlplusplus ZLIB)
find_path(KERNLAW_UTFCPP utf8.h PATH_SUFFIXES utf8cpp)
if(NOT KERNLAW_UTFCPP)
  list(APPEND missing utfcpp)
endif()
if(missing)
  kernlaw_stop_for_missing(${missing})
endif()

# Register tiles are arrays of vectors, whose size the compiler must know: that rules out SVE and RVV.
# Highway 1.0.3 does not compile when -march=native makes AVX3_DL its baseline, and we use nothing that it adds.
target_compile_definitions(PkgConfig::KERNLAW_HWY INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_AVX3_DL)")
