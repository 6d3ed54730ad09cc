kernlaw_module(core)
target_link_libraries(kernlaw_core PUBLIC PkgConfig::KERNLAW_GMP fmt::fmt)
target_link_libraries(kernlaw_core PRIVATE PkgConfig::KERNLAW_HWY)
