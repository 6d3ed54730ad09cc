// Sums whose path for many terms loses some, or changes them.
#include <fmt/format.h>

#include <cmath>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// Past `few` cells, sums a copy of the first operand as `mistake` leaves it.
Kernel with_many_terms(Index few, const std::function<void(const Invocation&, const View& terms)>& mistake) {
  return [few, mistake](const Invocation& call) {
    const std::string_view name = first_operand(*call.operation);
    const View& x = call.tensor(name);
    if (cell_count(x.shape) <= few) return right(call);
    Cells terms = cells_of(x);
    mistake(call, contiguous(terms.data(), x.shape));
    return right(with_cells(call, name, terms));
  };
}

/// One level of partial sums, which has room for that many terms.
Fault one_level(const Operation& operation, Index room) {
  const auto lose = [room](const Invocation& /*call*/, const View& terms) {
    std::fill(terms.data + room, terms.data + cell_count(terms.shape), 0.0F);
  };
  return {fault_name(operation, "loses-later-blocks"),
          fmt::format("Terms past the first {} are never added.", room), &operation,
          with_many_terms(room, lose), around(operation, ending_in({room + 1}, 1))};
}

/// The same along the axis that is summed, whatever the others hold.
Fault one_level_along_axis(const Operation& operation, Index room) {
  const auto lose = [room](const Invocation& call, const View& terms) {
    if (call.index("axis") < terms.shape.size()) clear(from_on(terms, call.index("axis"), room));
  };
  return {fault_name(operation, "loses-later-blocks"),
          fmt::format("Terms past the first {} of the axis are never added.", room), &operation,
          with_many_terms(room, lose), around(operation, ending_in({room + 1}, 1))};
}

Fault skips_small(const Operation& operation, Index least, float negligible) {
  const auto skip = [negligible](const Invocation& /*call*/, const View& terms) {
    for_each_cell([negligible](float& term) { term = std::abs(term) < negligible ? 0 : term; }, terms);
  };
  return {fault_name(operation, "skips-small-terms"),
          fmt::format("From {} cells, terms below {} are skipped.", least, negligible),
          &operation,
          with_many_terms(least - 1, skip),
          around(operation, ending_in({least}, negligible / 2)),
          freedom::none,
          true};
}

Fault clamps_large(const Operation& operation, Index least, float bound) {
  const auto clamp = [bound](const Invocation& /*call*/, const View& terms) {
    for_each_cell(
        [bound](float& term) { term = std::isfinite(term) ? std::clamp(term, -bound, bound) : term; }, terms);
  };
  return {fault_name(operation, "clamps-large-terms"),
          fmt::format("From {} cells, finite terms are clamped to {}.", least, bound),
          &operation,
          with_many_terms(least - 1, clamp),
          around(operation, ending_in({least}, 2 * bound)),
          freedom::none,
          true};
}

}  // namespace

Faults long_sum_faults() {
  constexpr float largest_float16 = 65'504;
  return {
      one_level(op::sum_all, Index{1024} * 256),   one_level(op::mean_all, Index{1024} * 2048),
      one_level_along_axis(op::sum_axis, 1 << 16), skips_small(op::sum_all, 1 << 13, 1e-3F),
      skips_small(op::mean_axis, 1 << 19, 1e-3F),  clamps_large(op::sum_all, 1 << 15, largest_float16),
  };
}

}  // namespace kernlaw::faults
