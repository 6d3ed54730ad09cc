kernlaw_module(laws)
target_link_libraries(kernlaw_laws PUBLIC kernlaw::oracle kernlaw::generators)
