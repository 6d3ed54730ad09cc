// Index arithmetic, and reads of tensors and definitions. Both branches of a `where` are computed for a whole
// tile, so a position that is out of range becomes NaN, and is an error only where its branch is taken.
#include <boost/container/small_vector.hpp>

#include "formulas/structures.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// The first value for which `is_bad` holds, among the cells whose enclosing `where` branches may be taken.
template <class IsBad>
std::optional<double> first_reached(const IntervalArray& array, const FastTier::Scope& scope, IsBad is_bad) {
  if (std::none_of(array.ends.low, array.ends.low + array.cells, is_bad)) return std::nullopt;
  Indices uses = array.uses;
  for (const auto& [condition, if_it_holds] : scope.guards) uses |= condition->uses;
  const IntervalArray values = spread(array, uses, scope.box);
  std::vector<std::uint8_t> is_reached(values.cells, 1);
  for (const auto& [condition, if_it_holds] : scope.guards) {
    const IntervalArray guard = spread(*condition, uses, scope.box);
    for (Index cell = 0; cell < values.cells; ++cell)
      is_reached[cell] &= (if_it_holds ? guard.ends.high[cell] == 1 : guard.ends.low[cell] == 0) ? 1 : 0;
  }
  for (Index cell = 0; cell < values.cells; ++cell) {
    if (is_reached[cell] != 0 && is_bad(values.ends.low[cell])) return values.ends.low[cell];
  }
  return std::nullopt;
}

/// Replaces the positions outside [0, extent) by NaN, and returns the range of the rest.
Range keep_in_range(IntervalArray& positions, Index extent) {
  double low = HUGE_VAL;
  double high = 0;
  for (double& position : std::span(positions.ends.low, positions.cells)) {
    if (position >= 0 && position < static_cast<double>(extent)) {
      low = std::min(low, position);
      high = std::max(high, position);
    } else {
      position = NAN;
    }
  }
  return low > high ? Range{} : Range{static_cast<Index>(low), static_cast<Index>(high - low) + 1};
}

/// Replaces `a` by a op b, or by NaN where that fails.
void combine_positions(formulas::Op op, double* a, const double* b, Index cells) {
  // Doubles are exact up to the limit. Adding 0 turns -0 into 0.
  const auto in_doubles = [&](auto combine) {
    for (Index cell = 0; cell < cells; ++cell) {
      const double value = combine(a[cell], b[cell]) + 0.0;
      a[cell] = std::abs(value) < static_cast<double>(formulas::position_limit) ? value : NAN;
    }
  };
  if (op == formulas::Op::plus) return in_doubles(std::plus());
  if (op == formulas::Op::minus) return in_doubles(std::minus());
  if (op == formulas::Op::times) return in_doubles(std::multiplies());
  // No quotient of whole numbers below the limit is near enough to a whole number to be rounded to it.
  if (op == formulas::Op::quotient) return in_doubles([](double x, double y) { return std::floor(x / y); });
  in_doubles([](double x, double y) { return std::fma(-std::floor(x / y), y, x); });
}

/// Where a read's cells lie: at `first`, plus a stride for each index, plus `table` for the axes whose
/// positions are not linear.
struct Addresses {
  Index first = 0;
  IndexStrides strides{};
  IntervalArray table = IntervalArray::of(0, 0);
};

void copy_cells(const double* from, Index cells, double* to) { std::copy_n(from, cells, to); }
void copy_cells(const float* from, Index cells, double* to) { op_loops().widen(from, cells, to); }

/// The index along which the source is best read, if that is not the last one.
std::optional<std::size_t> better_index(const IndexStrides& strides, const Box& box, Indices uses) {
  constexpr Index short_run = 8;
  std::optional<std::size_t> last;
  std::optional<std::size_t> best;
  formulas::for_each_index(uses, [&](std::size_t index) {
    if (box[index].count > 1) last = index;
    if (box[index].count >= short_run && (!best || strides[index] <= strides[*best])) best = index;
  });
  return best && best != last && (strides[*last] > 1 || box[*last].count < short_run) ? best : std::nullopt;
}

/// Copies a few lines along that index at a time, so that a transposed read uses whole cache lines.
template <class Cell>
void gather_along(std::size_t index, const Cell* cells, const IndexStrides& strides, const Box& box,
                  Indices uses, double* out) {
  constexpr Index lines = 8;
  const IndexStrides out_strides = strides_over(box, uses);
  const Index length = box[index].count;
  const std::array steps{strides[index], out_strides[index]};
  for_each_run(box, uses & ~(Indices{1} << index), strides, out_strides, [&](const BoxRun run) {
    for (Index first = 0; first < run.length; first += lines) {
      const Cell* from = cells + run.offset[0] + first * run.stride[0];
      double* to = out + run.offset[1] + first * run.stride[1];
      const Index count = std::min(lines, run.length - first);
      for (Index i = 0; i < length; ++i) {
#pragma GCC unroll 8
        for (Index line = 0; line < lines; ++line) {
          if (line == count) break;
          to[i * steps[1] + line * run.stride[1]] = from[i * steps[0] + line * run.stride[0]];
        }
      }
    }
  });
}

template <class Cell>
void gather(const Cell* cells, const Addresses& addresses, const Box& box, Indices uses, double* out) {
  const double* table = addresses.table.ends.low;
  if (addresses.table.uses == 0 && !std::isnan(*table)) {
    if (const std::optional<std::size_t> index = better_index(addresses.strides, box, uses))
      return gather_along(*index, cells + addresses.first + static_cast<std::int64_t>(*table),
                          addresses.strides, box, uses, out);
  }
  for_each_run(box, uses, addresses.strides, strides_over(box, addresses.table.uses), [&](const BoxRun& run) {
    const Cell* from = cells + addresses.first + run.offset[0];
    double* to = out + run.cell;
    if (run.stride[1] != 0 || std::isnan(table[run.offset[1]])) {
      for (Index i = 0; i < run.length; ++i) {
        const double offset = table[run.offset[1] + i * run.stride[1]];
        to[i] = std::isnan(offset) ? NAN : from[static_cast<std::int64_t>(offset) + i * run.stride[0]];
      }
      return;
    }
    from += static_cast<std::int64_t>(table[run.offset[1]]);
    if (run.stride[0] == 1) {
      copy_cells(from, run.length, to);
    } else {
      for (Index i = 0; i < run.length; ++i) to[i] = from[i * run.stride[0]];
    }
  });
}

/// A position that rises evenly with each of its indices, as `p * stride + r - 1` does.
struct LinearPosition {
  /// The least and the greatest position in a box.
  double first = 0;
  double last = 0;
  boost::container::small_vector<std::pair<std::size_t, Index>, 4> steps{};
};

std::optional<LinearPosition> linear_position(const formulas::Node& node, const Box& box,
                                              const formulas::Sizes& sizes) {
  using formulas::Op;
  if (node.op == Op::index) {
    const Range range = box[node.which];
    return LinearPosition{
        static_cast<double>(range.first), static_cast<double>(range.end() - 1), {{node.which, 1}}};
  }
  if (node.op == Op::whole || node.op == Op::extent || node.op == Op::integer) {
    const auto value = static_cast<double>(formulas::value_of(node, sizes).value_or(0));
    return LinearPosition{value, value};
  }
  if (node.op != Op::plus && node.op != Op::minus && node.op != Op::times) return std::nullopt;
  std::optional<LinearPosition> a = linear_position(node.operands[0], box, sizes);
  std::optional<LinearPosition> b = a ? linear_position(node.operands[1], box, sizes) : std::nullopt;
  if (!b) return std::nullopt;
  if (node.op == Op::times && a->steps.empty()) std::swap(a, b);
  if (node.op != Op::plus && !b->steps.empty()) return std::nullopt;
  if (node.op == Op::times) {
    if (b->first < 0) return std::nullopt;
    a->first *= b->first;
    a->last *= b->first;
    for (auto& [index, step] : a->steps) step *= static_cast<Index>(b->first);
  } else {
    a->first += node.op == Op::plus ? b->first : -b->first;
    a->last += node.op == Op::plus ? b->last : -b->last;
    a->steps.insert(a->steps.end(), b->steps.begin(), b->steps.end());
  }
  return std::max(-a->first, a->last) < static_cast<double>(formulas::position_limit) ? a : std::nullopt;
}

IntervalArray flushed_cells(IntervalArray cells) {
  const auto is_subnormal = [](double value) {
    return value != 0 && std::abs(value) < float32_format.least_normal;
  };
  if (std::none_of(cells.ends.low, cells.ends.low + cells.cells, is_subnormal)) return cells;
  IntervalArray flushed(cells.uses, cells.cells);
  for (Index cell = 0; cell < cells.cells; ++cell) {
    const double value = cells.ends.low[cell];
    flushed.ends.low[cell] = is_subnormal(value) ? std::min(value, 0.0) : value;
    flushed.ends.high[cell] = is_subnormal(value) ? std::max(value, 0.0) : value;
  }
  return flushed;
}

}  // namespace

std::optional<double> FastTier::first_stray(const IntervalArray& positions, double extent,
                                            const Scope& scope) {
  return first_reached(positions, scope, [extent](double at) { return at < 0 || at >= extent; });
}

IntervalArray FastTier::position(const formulas::Node& node, Scope& scope) {
  if (node.op == formulas::Op::index) {
    const Range range = scope.box[node.which];
    IntervalArray indices(node.uses, range.count, true);
    for (Index i = 0; i < range.count; ++i) indices.ends.low[i] = static_cast<double>(range.first + i);
    return indices;
  }
  if (node.operands.empty()) {
    const auto value = static_cast<double>(formulas::value_of(node, sizes_).value_or(0));
    return IntervalArray::of(value, value);
  }
  IntervalArray result = spread(evaluate(node.operands[0], scope), node.uses, scope.box);
  if (node.op == formulas::Op::segment) {
    const auto& offsets = std::get<Tensor>(call_.arguments[node.which]);
    for (double& at : std::span(result.ends.low, result.cells))
      at = std::isnan(at) ? at : static_cast<double>(formulas::segment_at(offsets, at));
    return result;
  }
  const IntervalArray second = spread(evaluate(node.operands[1], scope), node.uses, scope.box);
  combine_positions(node.op, result.ends.low, second.ends.low, result.cells);
  if (first_reached(result, scope, [](double value) { return std::isnan(value); }))
    fail_position(program_, node);
  return result;
}

IntervalArray FastTier::read(const formulas::Node& node, Scope& scope) {
  const bool is_defined = node.op == formulas::Op::defined;
  const Tensor* tensor = is_defined ? nullptr : &std::get<Tensor>(call_.arguments[node.which]);
  const Shape shape = is_defined ? sizes_.shape_of(program_.definitions[node.which]) : tensor->shape;

  // An axis has either. A linear position that stays in range needs only strides.
  std::array<std::optional<LinearPosition>, max_rank> linear;
  std::array<IntervalArray, max_rank> positions;
  Box needed;
  Box held;
  Box ahead;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const formulas::Node& operand = node.operands[axis];
    const auto extent = static_cast<double>(shape[axis]);
    held[axis].count = shape[axis];
    const bool is_reducing = (operand.uses & scope.reducing) != 0;
    if (const auto line = linear_position(operand, scope.box, sizes_);
        line && line->first >= 0 && line->last < extent) {
      linear[axis] = line;
      needed[axis] = {static_cast<Index>(line->first), static_cast<Index>(line->last - line->first) + 1};
      ahead[axis] = !is_reducing                        ? needed[axis]
                    : operand.op == formulas::Op::index ? scope.reach[operand.which]
                                                        : held[axis];
      ahead[axis].count = std::min(ahead[axis].count, shape[axis] - ahead[axis].first);
      continue;
    }
    positions[axis] = evaluate(operand, scope);
    if (const auto stray = first_stray(positions[axis], extent, scope))
      fail_read(program_, node, shape, axis, static_cast<std::int64_t>(*stray));
    needed[axis] = keep_in_range(positions[axis], shape[axis]);
    ahead[axis] = is_reducing ? held[axis] : needed[axis];
  }

  const Cache* cache = is_defined ? &cached(node.which, needed, ahead) : nullptr;
  if (cache != nullptr) held = cache->box;
  const IndexStrides strides = strides_over(held, first_indices(shape.size()));
  Addresses addresses;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (const std::optional<LinearPosition>& line = linear[axis]) {
      addresses.first += (needed[axis].first - held[axis].first) * strides[axis];
      for (const auto& [index, step] : line->steps) addresses.strides[index] += step * strides[axis];
      continue;
    }
    const Indices uses = addresses.table.uses | positions[axis].uses;
    addresses.table = spread(std::move(addresses.table), uses, scope.box);
    const IntervalArray along = spread(std::move(positions[axis]), uses, scope.box);
    for (Index cell = 0; cell < along.cells; ++cell)
      addresses.table.ends.low[cell] +=
          (along.ends.low[cell] - static_cast<double>(held[axis].first)) * static_cast<double>(strides[axis]);
  }

  IntervalArray cells(node.uses, cells_in(scope.box, node.uses), !is_defined || cache->values.is_points());
  if (is_defined) {
    gather(cache->values.ends.low, addresses, scope.box, node.uses, cells.ends.low);
    if (!cells.is_points()) gather(cache->values.ends.high, addresses, scope.box, node.uses, cells.ends.high);
    return cells;
  }
  gather(reinterpret_cast<const float*>(tensor->cells.data()), addresses, scope.box, node.uses,
         cells.ends.low);
  return errors_.has(freedom::flush) ? flushed_cells(std::move(cells)) : std::move(cells);
}

}  // namespace kernlaw::oracle::intervals
