// The fault catalogue: wrong kernels of the kinds that real libraries have shipped.
#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

struct Fault {
  std::string name;
  std::string says;
  const Operation* operation = nullptr;
  /// Any state is held by value, so each copy has its own. Run it through subject_with.
  Kernel kernel;
  /// The smallest calls known to show it, of which the last is answered wrongly. Only tests and the audit's
  /// scoring read this, never the search.
  std::function<std::vector<Call>()> witness;
  /// The freedoms that permit it, if any do.
  Freedoms permitted_by = freedom::none;
  /// It shows only where two conditions meet, such as a layout and a size.
  bool two_conditions = false;
  /// It crashes, hangs or changes the floating-point mode, so it must be run through open_subject.
  bool needs_own_process = false;
  /// What its subject declares for the operation.
  Limits limits{};
  /// The one type that its subject takes.
  Element element = Element::float32;
  /// The audit must catch it even with these allowed, and with no more than so many shapes.
  Freedoms despite = freedom::none;
  std::optional<Index> max_shapes{};
};

const std::vector<Fault>& all_faults();
/// Throws InputError, with the nearest name, if there is no such fault.
const Fault& fault_named(std::string_view name);

/// The optimised implementation with that one kernel replaced, in this process. A restart clears its state.
std::unique_ptr<KernelSubject> subject_with(const Fault& fault);

}  // namespace kernlaw
