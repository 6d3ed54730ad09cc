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
};

}  // namespace kernlaw::gen
