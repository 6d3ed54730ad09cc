kernlaw_module(generators)
target_link_libraries(kernlaw_generators PUBLIC kernlaw::formulas rapidcheck)
