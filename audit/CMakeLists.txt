kernlaw_module(audit)
target_link_libraries(kernlaw_audit PUBLIC kernlaw::runner PRIVATE PkgConfig::KERNLAW_MPFR)
