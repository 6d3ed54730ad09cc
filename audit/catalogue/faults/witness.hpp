// Short ways to write the calls that show a fault. No cells exist until the calls are asked for.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::faults {

using Witness = std::function<std::vector<Call>()>;

/// A tensor that repeats `values`.
struct Pattern {
  Shape shape;
  std::vector<float> values;
  Layout layout;
  /// In place of what the last cell would hold.
  std::optional<float> last{};

  operator Tensor() const;
};

Pattern tensor(const Shape& shape, const std::vector<float>& values = {1, 2, 3, 4, 5, 6, 7},
               const Layout& layout = {});

/// Zeros, and then that one cell. No sum of it is inexact, however long.
Pattern ending_in(const Shape& shape, float last);

/// The layout in which the first axis has that step.
Layout first_axis_step(std::int8_t step);
/// The layout of a transposed matrix.
Layout column_major();

/// An argument of a witness. Plain integers are indices, and floats are scalars.
class Argument {
 public:
  template <class V>
  explicit Argument(const V& value) {
    if constexpr (std::is_same_v<V, Pattern>) {
      pattern_ = value;
    } else if constexpr (std::is_integral_v<V>) {
      value_ = static_cast<Index>(value);
    } else if constexpr (std::is_floating_point_v<V>) {
      value_ = Scalar{word_of(value)};
    } else {
      value_.emplace<V>(value);
    }
  }

  Value value() const;

 private:
  std::optional<Pattern> pattern_;
  Value value_;
};

Witness one_call(const Operation& operation, std::vector<Argument> arguments);

template <class... Arguments>
Witness witness(const Operation& operation, const Arguments&... arguments) {
  return one_call(operation, {Argument(arguments)...});
}

/// The calls of `first`, which set a state up, and then those of `last`.
Witness in_turn(Witness first, Witness last);

}  // namespace kernlaw::faults
