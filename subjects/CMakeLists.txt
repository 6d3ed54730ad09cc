kernlaw_module(subjects faults)
target_link_libraries(kernlaw_subjects PUBLIC kernlaw::oracle kernlaw::impl)
