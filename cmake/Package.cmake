# `cpack` in the build folder makes a Debian package.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "kernlaw maintainers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Checks kernels in C, C++, Python or any other language against the laws of a
formal specification, and shrinks each failure to a small case. This package
holds the program, the C header, the C++ libraries and their CMake files.")
# Depends is what the program links. Recommends is for Python subjects and for the C++ libraries.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "python3-numpy, pkgconf, libexpected-dev, libfmt-dev, libgmp-dev, libhwy-dev, libmpfr-dev, librapidcheck-dev, libtbb-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, gdb, libgmock-dev, python3-torch")
include(CPack)
