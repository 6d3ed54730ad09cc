find_package(PkgConfig REQUIRED)
pkg_check_modules(KERNLAW_GMP REQUIRED IMPORTED_TARGET GLOBAL gmpxx gmp)
pkg_check_modules(KERNLAW_MPFR REQUIRED IMPORTED_TARGET GLOBAL mpfr)
pkg_check_modules(KERNLAW_HWY REQUIRED IMPORTED_TARGET GLOBAL libhwy)
# Register tiles are arrays of vectors, whose size the compiler must know: that rules out SVE and RVV.
# Highway 1.0.3 does not compile when -march=native makes AVX3_DL its baseline, and we use nothing that it adds.
target_compile_definitions(PkgConfig::KERNLAW_HWY INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_AVX3_DL)")
find_package(Threads REQUIRED)
find_package(Boost REQUIRED)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
