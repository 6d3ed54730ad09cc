// One call laid out in one buffer: guards around and between all cells, and poison in the results.
#pragma once

#include "core/layout.hpp"
#include "laws/failure.hpp"

namespace kernlaw {

/// What a call's i-th output is called in messages: "out", "p", "tape[2].value".
std::string output_name(const Call& call, std::size_t i);

class Frame {
 public:
  /// `output_shapes` are the right shapes of the call's Outcome::tensors, or none if it has no results.
  const Invocation& lay_out(const Call& call, const std::vector<Shape>& output_shapes);

  /// Reads the answer. Throws Failure if a result has the wrong shape or anything else was written.
  Outcome collect(const Call& call, Reply& reply, bool is_valid);

 private:
  Index reserve(Index span);
  View place(const Tensor& tensor);
  View place_result(const Shape& shape);
  Tensor take(const View& view);
  [[noreturn]] void blame_change(const Call& call) const;

  std::vector<float> storage_;
  std::vector<float> pristine_;
  float* base_ = nullptr;
  Index used_ = 0;
  Invocation invocation_;
  std::vector<Placement> placements_;
  std::vector<Shape> results_;
  std::size_t placed_ = 0;
};

}  // namespace kernlaw
