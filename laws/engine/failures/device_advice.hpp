// Names a setting of a GPU's libraries that may explain a failure.
#pragma once

#include "laws/engine/failures/counterexample.hpp"

namespace kernlaw {

/// It goes by the details that the subject gave. Empty if there is none.
std::string device_advice(const SubjectInfo& subject, const Counterexample& example);

}  // namespace kernlaw
