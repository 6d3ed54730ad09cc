kernlaw_module(impl)
target_link_libraries(kernlaw_impl PUBLIC kernlaw::core tl::expected PRIVATE PkgConfig::KERNLAW_HWY PkgConfig::KERNLAW_MPFR TBB::tbb)
# The register tiles are arrays of vectors, which needs vectors of a size known to the compiler.
target_compile_definitions(kernlaw_impl PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
