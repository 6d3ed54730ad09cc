kernlaw_module(formulas)
target_link_libraries(kernlaw_formulas PUBLIC kernlaw::core)
kernlaw_embed(kernlaw_formulas formula_file functions.kl library/*.kl)
