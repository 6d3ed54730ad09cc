kernlaw_module(subjects)
target_link_libraries(kernlaw_subjects PUBLIC kernlaw::oracle kernlaw::impl PRIVATE nlohmann_json::nlohmann_json PkgConfig::KERNLAW_MPFR ${CMAKE_DL_LIBS})
kernlaw_embed(kernlaw_subjects subject_file ../python/kernlaw/_host/*.py templates/* include/kernlaw/subject.h)
