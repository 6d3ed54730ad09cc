#pragma once

#include "laws/engine/result.hpp"

namespace kernlaw {

/// The extents that a law reached on each axis and on each two at once, and its classes of size that it did
/// not. Empty for a law that has no real sizes.
std::string size_picture(const LawResult& result);

}  // namespace kernlaw
