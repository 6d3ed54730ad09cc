kernlaw_module(oracle)
target_link_libraries(kernlaw_oracle PUBLIC kernlaw::core PRIVATE $<BUILD_INTERFACE:Boost::headers> PkgConfig::KERNLAW_HWY)
