include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kernlaw)
set(libraries core formulas oracle impl generators laws)
foreach(name cli subject ${libraries})
  set_target_properties(kernlaw_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
foreach(module subjects ${libraries})
  install(DIRECTORY ${module}/include/kernlaw TYPE INCLUDE OPTIONAL)
endforeach()

# Two sets, because the program and the C header need no other package.
install(TARGETS kernlaw_cli kernlaw_subject EXPORT kernlawTools INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
list(TRANSFORM libraries PREPEND kernlaw_)
install(TARGETS ${libraries} EXPORT kernlawLibraries INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT kernlawTools NAMESPACE kernlaw:: DESTINATION ${package_folder})
install(EXPORT kernlawLibraries NAMESPACE kernlaw:: DESTINATION ${package_folder})

write_basic_package_version_file(kernlawConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/kernlawConfig.cmake cmake/AddTest.cmake cmake/FindPackages.cmake
  ${PROJECT_BINARY_DIR}/kernlawConfigVersion.cmake
  DESTINATION ${package_folder})

install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE
  PATTERN kernlaw-out EXCLUDE)
