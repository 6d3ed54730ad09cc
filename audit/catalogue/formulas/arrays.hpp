// What a formula's kernel works on: contiguous float32 copies of its tensors, whatever their type and layout.
#pragma once

#include <cmath>
#include <numbers>

#include "audit/catalogue/half/parts.hpp"

namespace kernlaw::formula_kernels {

using Row = std::span<float>;
using Floats = std::vector<float>;

inline constexpr float log2e = std::numbers::log2e_v<float>;

/// A tensor with all its axes but the last folded into one.
struct Matrix {
  float* data;
  Index rows;
  Index columns;

  Row operator[](Index row) const { return {data + row * columns, columns}; }
  Row cells() const { return {data, rows * columns}; }
};

class Arrays {
 public:
  Arrays(const Invocation& widened, Element element) : element(element), call_(widened) {}

  /// An argument or a result.
  Matrix operator[](std::string_view name) const {
    const View& view = view_named(name);
    return {view.data, cell_count(view.shape) / view.shape.back(), view.shape.back()};
  }
  const Shape& shape(std::string_view name) const { return view_named(name).shape; }
  float scalar(std::string_view name) const { return float_of(call_.word(name)); }
  Index integer(std::string_view name) const { return call_.index(name); }

  /// Rounds to the run's type.
  float cast(float value) const { return half::rounded(value, element); }

  const Element element;

 private:
  const View& view_named(std::string_view name) const {
    if (call_.operation->find(name)) return call_.tensor(name);
    const auto& results = call_.operation->results;
    return call_.results.at(std::ranges::find(results, name) - results.begin());
  }

  const Invocation& call_;
};

/// term(0) + term(1) + ..., from the left.
template <class Term>
float sum_in_order(Index count, Term term) {
  float sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

/// The same as a vector unit adds it up.
template <class Term>
float sum_in_lanes(Index count, Term term) {
  std::array<float, faults::lanes> sums{};
  Index i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
    for (Index lane = 0; lane < sums.size(); ++lane) sums[lane] += term(i + lane);
  }
  for (Index lane = 0; i < count; ++i, ++lane) sums[lane] += term(i);
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

inline float dot(Row a, Row b) {
  return sum_in_lanes(a.size(), [&](Index i) { return a[i] * b[i]; });
}

/// to += factor * from.
inline void add_scaled(Row to, float factor, Row from) {
  for (Index i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

/// Up to `size` cells from `first` on.
inline Row tile_of(Row row, Index first, Index size) {
  return row.subspan(first, std::min<Index>(size, row.size() - first));
}

}  // namespace kernlaw::formula_kernels
