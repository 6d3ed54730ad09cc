// The fault catalogue: wrong kernels of the kinds that real libraries have shipped.
#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

struct Fault {
  std::string name;
  std::string says;
  const Operation* operation = nullptr;
  Kernel kernel;
  /// The smallest call known to show it. Only tests and the audit's scoring read this, never the search.
  std::function<Call()> witness;
  /// The freedoms that permit it, if any do.
  Freedoms permitted_by = freedom::none;
};

const std::vector<Fault>& all_faults();
/// Throws InputError, with the nearest name, if there is no such fault.
const Fault& fault_named(std::string_view name);

/// The optimised implementation with that one kernel replaced, in this process.
std::unique_ptr<KernelSubject> subject_with(const Fault& fault);

}  // namespace kernlaw
