// What a subject's limits admit.
#pragma once

#include "core/signature.hpp"

namespace kernlaw {

/// The multiples of `factor` from `least` to `most`. Both ends are such multiples, unless it is empty.
struct ExtentRange {
  Index least = 0;
  Index most = max_index;
  Index factor = 1;

  bool empty() const { return least > most; }
  bool holds(Index extent) const { return extent >= least && extent <= most && extent % factor == 0; }
  /// The first of its extents from `extent` on, or else its last.
  Index rounded(Index extent) const;
  /// Its least extent that is not 0, if it has one.
  Index least_with_cells() const { return rounded(1); }
  /// The extents that are also among these.
  ExtentRange narrowed(Index low, Index high, Index multiple_of) const;
};

/// What the extent at `axis` of a tensor argument must be a multiple of.
Index required_factor(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank);
/// The extents at `axis` of a tensor argument, whatever Limits::axes says.
ExtentRange extent_range(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank);
/// The same for the first tensor, with the limits on axes by their places.
ExtentRange place_range(const Limits& limits, std::string_view argument, std::size_t axis, std::size_t rank);
/// The extents of one of the signature's axes, in every tensor that has it.
ExtentRange named_range(const Limits& limits, const Signature& signature, std::string_view axis);

/// The place that an axis's name stands for, as "0" and "-1" do.
std::optional<int> place_of(std::string_view axis);
/// The axis at a place, if the rank has it.
std::optional<std::size_t> axis_at(int place, std::size_t rank);
/// The first tensor, or the tape, if its rank varies. Only then have axes places.
const Operand* placed_operand(const Signature& signature);
/// Whether a name or a place is one of the operation's axes.
bool has_axis(const Signature& signature, std::string_view axis);
/// Whether the first tensor may have this rank: it has every place that is limited, and extents for each.
bool takes_rank(const Limits& limits, std::string_view argument, std::size_t rank);
/// Whether a shape has every place that is limited, and an extent there that is taken.
bool places_hold(const Limits& limits, const Shape& shape);
/// Throws InputError if the limits name an axis that the operation lacks, or leave some axis no extent.
void check_axes(const Limits& limits, const Signature& signature);

/// Null unless the argument is fixed.
const FixedArgument* fixed_argument(const Limits& limits, std::string_view name);
/// The value of an argument, if it is fixed and of that type.
template <class V>
std::optional<V> fixed_value(const Limits& limits, std::string_view name) {
  const FixedArgument* fixed = fixed_argument(limits, name);
  if (fixed == nullptr || !std::holds_alternative<V>(fixed->value)) return std::nullopt;
  return std::get<V>(fixed->value);
}
/// The value of an axis argument at a rank, if it is fixed and does not count back past the first axis.
std::optional<Index> fixed_axis(const Limits& limits, std::string_view name, std::size_t rank);
/// The least rank that has every axis to which one of the operation's arguments is fixed.
std::size_t rank_for_fixed_axes(const Limits& limits, const Operation& operation);
/// Gives the call's arguments the values that are fixed, whether or not it stays valid.
void set_fixed_arguments(const Limits& limits, Call& call);

/// Whether the call's shapes, layouts and other arguments are ones that the limits admit. Validity is not
/// looked at.
bool within(const Limits& limits, const Call& call);

/// Whether a few cases put a NaN in this parameter of a formula, though it declares none: it has no range.
bool takes_stray_nan(const Operand& parameter);
bool has_stray_nan(const Call& call);

/// Whether a formula's scalars and cells have only values that its signature declares, that are fixed, or
/// that are stray NaNs.
bool within_domains(const Limits& limits, const Call& call);

/// A small shape with cells that the limits admit for every argument, if there is one.
Shape smallest_shape(const Limits& limits);

/// The size of the largest tensor among the arguments.
Index largest_argument(const Call& call);

}  // namespace kernlaw
