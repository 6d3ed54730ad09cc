kernlaw_module(oracle)
target_link_libraries(kernlaw_oracle PUBLIC kernlaw::formulas -pthread PRIVATE PkgConfig::KERNLAW_MPFR $<BUILD_INTERFACE:Boost::headers> PkgConfig::KERNLAW_HWY TBB::tbb)
