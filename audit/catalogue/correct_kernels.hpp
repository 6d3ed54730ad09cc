// Right kernels that differ from the documented order, which their freedoms must never fail.
#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

struct RightKernel {
  std::string name;
  std::string says;
  const Operation* operation = nullptr;
  Kernel kernel;
  /// The smallest set of freedoms that admits all its answers.
  Freedoms needs = freedom::none;
  /// A small call whose answer needs every one of those freedoms.
  std::function<Call()> witness;
  /// The one type that its subject takes, and what that declares for the operation.
  Element element = Element::float32;
  Limits limits{};
};

const std::vector<RightKernel>& all_right_kernels();
/// Throws InputError, with the nearest name, if there is no such kernel.
const RightKernel& right_kernel_named(std::string_view name);

/// The optimised implementation with that one kernel replaced, in this process.
std::unique_ptr<KernelSubject> subject_with(const RightKernel& kernel);

}  // namespace kernlaw
