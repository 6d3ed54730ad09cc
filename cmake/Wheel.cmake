# What pip adds to the Python package: the program alone. scripts/build-wheel then adds the libraries that it links.
set_target_properties(kernlaw_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS kernlaw_cli DESTINATION kernlaw/_bin COMPONENT wheel)
