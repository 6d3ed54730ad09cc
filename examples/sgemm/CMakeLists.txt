# Built as a user's library would be, without this project's flags.
add_library(sgemm_subject MODULE subject.c)
target_link_libraries(sgemm_subject PRIVATE kernlaw::subject)
target_compile_options(sgemm_subject PRIVATE -O3)
set_target_properties(sgemm_subject PROPERTIES
  PREFIX "" OUTPUT_NAME sgemm LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
