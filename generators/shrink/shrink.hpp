// Structural shrinking: the edits that make a call simpler. A law's premise weeds out those that break it.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

using Edit = std::function<void(Call&)>;

/// Boldest first: tape entries, extents, axes, layouts, integers, words. Each works on a copy of `call`.
std::vector<Edit> edits_of(const Call& call);

/// A copy of the call with the edit made, and with what ties its arguments together restored.
Call edited(const Call& call, const Edit& edit);

void add_tape_edits(const Call& call, std::vector<Edit>& edits);
void add_shape_edits(const Call& call, std::vector<Edit>& edits);
/// The shape edits that drop and merge axes.
void add_axis_edits(const Call& call, std::vector<Edit>& edits);
void add_layout_edits(const Call& call, std::vector<Edit>& edits);
void add_value_edits(const Call& call, std::vector<Edit>& edits);
/// The value edits that leave tensors alone.
void add_number_edits(const Call& call, std::vector<Edit>& edits);

/// A size that can be turned down: the extent that some axes share, or an integer argument.
struct Dial {
  using Setter = std::function<void(Call&, Index value)>;

  Index least = 1;
  std::function<Index(const Call&)> value;
  /// For a call whose tensors have had their cells taken out.
  Setter set_bare;
  Setter keep_first;
  /// Absent for an integer.
  Setter keep_last{};
};

/// The longest extent first. The dials are valid while the call keeps its ranks and its tape's entries.
std::vector<Dial> extent_dials(const Call& call);

/// The rank and the extents of each tensor and each shape argument, and then those of the repeats.
std::vector<Index> shapes_in(const Call& call);

using TensorEdit = std::function<void(Tensor&)>;
/// Edits one tensor, counted as for_each_tensor visits them.
Edit on_tensor(std::size_t which, const TensorEdit& edit);

/// The cells from `origin` on under another shape of the same rank, wrapping round where it is larger.
void crop(Tensor& tensor, const Shape& shape, const Shape& origin);

}  // namespace kernlaw::gen
