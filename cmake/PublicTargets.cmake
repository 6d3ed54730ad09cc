# Makes the targets that FetchContent gives the same as those of find_package.
add_executable(kernlaw::cli ALIAS kernlaw_cli)

add_library(kernlaw_subject INTERFACE)
add_library(kernlaw::subject ALIAS kernlaw_subject)
target_include_directories(kernlaw_subject INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/subjects/include>)

# kernlaw/generators.hpp finds an operation's generator through its laws.
set_property(TARGET kernlaw_generators APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:kernlaw_laws>)
