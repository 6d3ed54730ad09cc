// The source of a subject for some operations, which declines every case until its user fills it in.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

std::string python_starter(const std::vector<const Operation*>& operations);
std::string c_starter(const std::vector<const Operation*>& operations);

}  // namespace kernlaw
