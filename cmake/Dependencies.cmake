include(${CMAKE_CURRENT_LIST_DIR}/Missing.cmake)

set(missing "")
foreach(package PkgConfig Threads Boost TBB fmt tl-expected rapidcheck CLI11 nlohmann_json tomlplusplus ZLIB)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
if(PkgConfig_FOUND)
  pkg_check_modules(KERNLAW_GMP QUIET IMPORTED_TARGET GLOBAL gmpxx gmp)
  pkg_check_modules(KERNLAW_MPFR QUIET IMPORTED_TARGET GLOBAL mpfr)
  pkg_check_modules(KERNLAW_HWY QUIET IMPORTED_TARGET GLOBAL libhwy)
  foreach(library GMP MPFR HWY)
    if(NOT KERNLAW_${library}_FOUND)
      list(APPEND missing ${library})
    endif()
  endforeach()
endif()
if(missing)
  kernlaw_stop_for_missing(${missing})
endif()

# Register tiles are arrays of vectors, whose size the compiler must know: that rules out SVE and RVV.
# Highway 1.0.3 does not compile when -march=native makes AVX3_DL its baseline, and we use nothing that it adds.
target_compile_definitions(PkgConfig::KERNLAW_HWY INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_AVX3_DL)")
