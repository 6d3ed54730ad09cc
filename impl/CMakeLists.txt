kernlaw_module(impl)
target_link_libraries(kernlaw_impl PUBLIC kernlaw::core tl::expected PRIVATE PkgConfig::KERNLAW_HWY PkgConfig::KERNLAW_MPFR TBB::tbb)
