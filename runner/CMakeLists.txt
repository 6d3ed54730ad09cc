kernlaw_module(runner)
target_link_libraries(kernlaw_runner PUBLIC kernlaw::laws kernlaw::subjects nlohmann_json::nlohmann_json Threads::Threads PRIVATE tomlplusplus::tomlplusplus Boost::headers ZLIB::ZLIB)
target_include_directories(kernlaw_runner SYSTEM PRIVATE ${KERNLAW_UTFCPP})
target_compile_definitions(kernlaw_runner PUBLIC KERNLAW_VERSION="${PROJECT_VERSION}")

kernlaw_embed(kernlaw_runner runner_file report/assets/* export/programs/*)
# Never built: this gives the linters the command that would compile it.
add_library(kernlaw_reproducer OBJECT EXCLUDE_FROM_ALL export/programs/reproducer.c)
target_link_libraries(kernlaw_reproducer PRIVATE kernlaw::subject)
kernlaw_compile_options(kernlaw_reproducer)

# Parsing arguments takes no time, and optimising CLI11 takes a good deal. But the linker keeps this unit's copy of each
# standard template for the whole program, so -O0 would slow everything.
file(GLOB parser CONFIGURE_DEPENDS main/main.cpp main/*_flags.cpp)
add_library(kernlaw_main OBJECT ${parser})
target_link_libraries(kernlaw_main PUBLIC kernlaw::runner kernlaw::audit CLI11::CLI11)
kernlaw_compile_options(kernlaw_main)
kernlaw_unite_folders(kernlaw_main)
target_compile_options(kernlaw_main PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(kernlaw_cli)
if(NOT KERNLAW_SANITIZE)
  target_sources(kernlaw_cli PRIVATE main/new_and_delete.cpp)
endif()
target_link_libraries(kernlaw_cli PRIVATE kernlaw_main)
kernlaw_compile_options(kernlaw_cli)
set_target_properties(kernlaw_cli PROPERTIES OUTPUT_NAME kernlaw RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS kernlaw_cli)
