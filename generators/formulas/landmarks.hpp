// What a formula itself says of where its kernels go wrong.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::gen {

struct Landmarks {
  explicit Landmarks(const formulas::Program& program);

  /// Its literals, and where its functions overflow, underflow, saturate or change method.
  std::vector<float> numbers{0, 1};
  /// For each parameter, the literals that it is compared with.
  std::vector<std::vector<float>> compared_with;
  /// For each axis, whether some reduction runs over it.
  std::vector<bool> is_reduced;
  /// For a parameter that is a factor of a matrix product whose result goes into exp or its like, as
  /// attention's q is: the axes that the product runs over. The other factor has none.
  std::vector<std::vector<std::size_t>> scored_over;
  /// For a parameter: whether it is either factor of such a product.
  std::vector<bool> is_scored;
  /// The most sums of products that a value passes through on its way to a result.
  std::size_t sums_in_a_row = 0;
  /// Whether it rounds to a quantised type.
  bool quantises = false;
};

}  // namespace kernlaw::gen
