// Structural shrinking: the edits that make a call simpler. A law's premise weeds out those that break it.
#pragma once

#include "generators/family.hpp"

namespace kernlaw::gen {

using Edit = std::function<void(Call&)>;

/// Boldest first: tape entries, extents, axes, layouts, integers, words. Each works on a copy of `call`.
std::vector<Edit> edits_of(const Call& call);

void add_shape_edits(const Call& call, std::vector<Edit>& edits);
void add_value_edits(const Call& call, std::vector<Edit>& edits);

/// The cells from `origin` on under another shape of the same rank, wrapping round where it is larger.
void crop(Tensor& tensor, const Shape& shape, const Shape& origin);

/// An argument whose shape follows from the others, as a gradient's does from the input's.
struct Dependent {
  std::string_view argument;
  std::function<Shape(const Call&)> shape;
};

/// Null if the operation has none.
const Dependent* dependent_of(const Operation& operation);

}  // namespace kernlaw::gen
