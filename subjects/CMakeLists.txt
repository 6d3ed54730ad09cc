kernlaw_module(subjects faults)
target_link_libraries(kernlaw_subjects PUBLIC kernlaw::oracle kernlaw::impl)
kernlaw_embed(kernlaw_subjects subject_file python/*.py templates/* include/kernlaw/subject.h)
