# Built as a user's library would be, without this project's flags.
add_library(eigen_subject MODULE subject.cpp)
target_link_libraries(eigen_subject PRIVATE kernlaw::subject Eigen3::Eigen)
set_target_properties(eigen_subject PROPERTIES
  PREFIX "" OUTPUT_NAME eigen LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
