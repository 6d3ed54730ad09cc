// A failing case: concrete cells and layouts, so that it outlives the generators.
#pragma once

#include "laws/engine/failures/footprint.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw {

struct Counterexample {
  const Law* law = nullptr;
  std::string subject;
  Call input;
  /// Calls that must come first, for a subject that keeps state.
  std::vector<Call> before;
  Failure failure;
  /// The freedoms under which it failed, and the further ones under which the law passes, if any.
  Freedoms allowed = freedom::none;
  Cause cause{};
  /// The classes of input that all the failures of its kind had in common.
  std::vector<std::string> classes;
  /// The marks that those failures shared, if no freedom explains them.
  Footprint footprint = 0;
  /// The type in which the law was checked. Its input may have no tensor to show that.
  Element element = Element::float32;
  /// A change to the formula under which the kernel passed, if one was found.
  std::string advice{};

  Freedoms explained_by() const { return cause.explained_by(); }
};

/// The size of the largest tensor among the input's arguments and results.
Index cells_of(const Call& input);
/// The multiply-adds of a product, which has one for each value of all its named axes, or else `cells_of`.
Index steps_of(const Call& input);

/// The law in words, the input, what went wrong, and what explains it.
std::string describe(const Counterexample& example);

/// Whether a tensor has too many cells for a reader to find the wrong ones among them.
bool is_too_large_to_list(const Shape& shape);

/// Where a tensor's wrong cells lie, such as "the last 3 of each row", or in a large one "rows 128 on,
/// columns 128 on: 71% of those". Empty for a single one.
std::string where_wrong(const Shape& shape, const std::vector<Index>& wrong);

}  // namespace kernlaw
