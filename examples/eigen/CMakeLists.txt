find_package(Eigen3 REQUIRED NO_MODULE)

# Built as a user's library would be, without this project's flags.
add_library(eigen_subject MODULE subject.cpp)
target_include_directories(eigen_subject PRIVATE ${PROJECT_SOURCE_DIR}/subjects/include)
target_link_libraries(eigen_subject PRIVATE Eigen3::Eigen)
set_target_properties(eigen_subject PROPERTIES
  PREFIX "" OUTPUT_NAME eigen LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
