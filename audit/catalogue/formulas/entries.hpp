// The catalogue's right kernels and faults for the shipped formulas.
#pragma once

#include "audit/catalogue/formulas/arrays.hpp"

namespace kernlaw::formula_kernels {

using faults::ending_in;
using faults::tensor;

struct Entries {
  std::vector<RightKernel> right_kernels;
  faults::Faults faults;
};

/// In every type.
const Entries& all_entries();

/// The right kernel that most plainly follows the formula.
const RightKernel& plain_kernel(const Operation& operation, Element element);

using Body = std::function<void(const Arrays&)>;

/// A body with its other arguments given, such as its form or its flaw.
template <class Function, class... Choices>
Body with(Function function, Choices... choices) {
  return [=](const Arrays& arrays) { function(arrays, choices...); };
}

/// The arguments of a witness. Their cells must be values of the type.
struct Shown {
  template <class... Arguments>
  Shown(const Arguments&... given) : arguments{faults::Argument(given)...} {}

  std::vector<faults::Argument> arguments;
};

/// Adds the entries of one type, a formula at a time.
class Section {
 public:
  Section(Entries& entries, Element element) : element(element), entries_(entries) {}

  /// Starts on a formula.
  void plain(std::string_view formula, const Body& body);
  /// Goes back to one, to add more kernels and faults. It gives its plain kernel.
  Kernel resume(std::string_view formula);
  void right(std::string_view kind, std::string says, const Body& body);
  /// One that needs freedoms.
  void taking(Freedoms needs, std::string_view kind, std::string says, const Body& body, const Shown& shown);
  Fault& fault(std::string_view kind, std::string says, const Body& body, const Shown& shown);
  /// The plain kernel, but for taking padded rows to lie end to end. Every formula has this fault in float32,
  /// since it is one that OP_same_bits can catch.
  void pitch_ignored();

  const Element element;

 private:
  std::string name_for(std::string_view kind) const;
  Kernel kernel_of(const Body& body) const;
  faults::Witness witness_of(const Shown& shown) const;

  Entries& entries_;
  const Operation* operation_ = nullptr;
  Kernel plain_;
};

void add_activations(Section& section);
void add_softmaxes(Section& section);
void add_norms(Section& section);
void add_products(Section& section);
void add_convolution(Section& section);
void add_rope(Section& section);
void add_attention(Section& section);
void add_quantised(Section& section);
void add_ragged(Section& section);
void add_scans(Section& section);
void add_adamw(Section& section);
void add_hardware_forms(Section& section);
void add_dispatch_faults(Section& section);

}  // namespace kernlaw::formula_kernels
