kernlaw_module(oracle models)
target_link_libraries(kernlaw_oracle PUBLIC kernlaw::core PRIVATE $<BUILD_INTERFACE:Boost::headers>)
