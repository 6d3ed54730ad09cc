// A sum of products whose factors each have an index that the other lacks. Its totals come from up to five
// blocked matrix products in doubles. The cells that those cannot settle are then summed term by term.
#include <numeric>

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"
#include "oracle/intervals/fast/sums.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// How many cells of a factor are computed at a time.
constexpr Index factor_cells = 1 << 16;
/// Deep in a blunt formula most factors reach infinity, and so few terms then settle a cell.
constexpr Index terms_to_try = 16;

/// A sample has so many times the root of the number of terms. Errors of random sign grow with that root too.
constexpr double sampled_roots = 8;

/// Which number is taken from each interval of a factor, before the multiplication.
enum class Part : std::uint8_t { middle, magnitude, radius, size_of_middle, least_size, is_nonzero };

template <Part part>
double part_of(double low, double high) {
  if constexpr (part == Part::middle) return (low + high) / 2;
  if constexpr (part == Part::magnitude) return std::max(-low, high);
  if constexpr (part == Part::radius) return (high - low) / 2;
  if constexpr (part == Part::size_of_middle) return std::abs(low + high) / 2;
  if constexpr (part == Part::least_size) return std::max({low, -high, 0.0});
  return low != 0 || high != 0 ? 1 : 0;
}

/// One factor's lines (the rows of the left, or the columns of the right), for one element of the batch.
struct Lines {
  Ends terms;
  const std::vector<Index>& offsets;
  Index depth;

  Ends line(Index which) const { return terms.from(offsets[which] * depth); }
};

/// Packs the lines' first `terms` into panels of `width`, the layout that the micro-kernel reads. The width
/// is even.
template <Part part>
Doubles pack(const Lines& lines, Index terms, Index width) {
  const Index count = lines.offsets.size();
  Doubles packed = some_doubles((count + width - 1) / width * width * terms);
  if (count % width != 0) std::fill_n(&packed[count / width * width * terms], width * terms, 0.0);
  // Two lines at a time, since each cache line of a panel is then written half as often.
  for (Index which = 0; which < count; which += 2) {
    const Ends line = lines.line(which);
    const Ends next = lines.line(std::min(which + 1, count - 1));
    double* to = &packed[which / width * width * terms + which % width];
    for (Index term = 0; term < terms; ++term) {
      const std::array parts{part_of<part>(line.low[term], line.high[term]),
                             part_of<part>(next.low[term], next.high[term])};
      std::copy_n(parts.begin(), 2, to + term * width);
    }
  }
  return packed;
}

class MatrixProduct {
 public:
  MatrixProduct(FastTier& tier, const formulas::Node& sum, FastTier::Scope& scope)
      : tier_(tier),
        sum_(sum),
        scope_(scope),
        batch_(sum.uses & ~sum.side(0) & ~sum.side(1)),
        operands_(sum.side(0) > sum.side(1) ? std::array<std::size_t, 2>{1, 0}
                                            : std::array<std::size_t, 2>{0, 1}) {
    const IndexStrides of_result = strides_over(scope.box, sum.uses);
    batch_cells_ = offsets_over(scope.box, batch_, of_result);
    for (const std::size_t which : {0, 1}) {
      Side& side = sides_[which];
      const Indices own = sum.side(operands_[which]);
      const IndexStrides of_factor = strides_over(scope.box, batch_ | own);
      side.batch_lines = offsets_over(scope.box, batch_, of_factor);
      side.lines = offsets_over(scope.box, own, of_factor);
      side.cells = offsets_over(scope.box, own, of_result);
      side.width = which == 0 ? fast::tile_rows : loop_.columns;
      side.totals.resize(side.batch_lines.size() * side.lines.size());
      side.nonzero_alone.resize(side.totals.size());
      if (tier.errors().prefers_numbers) side.holds_zero.resize(side.totals.size());
    }
    pitch_ = padded(sides_[1]);
    row_zeros_ = zero_doubles(pitch_ + lane_padding);
    row_ends_ = IntervalArray(0, pitch_);
    matrix_ = padded(sides_[0]) * pitch_;
    const double share = sampled_roots / std::sqrt(static_cast<double>(cells_in(scope.box, sum.reduced)));
    if (tier.bound() == SumBound::sampled && share <= 0.5) {
      share_ = share;
      tier.has_sampled = true;
    }
  }

  void run(const IntervalArray& start, SumRule& rule, Ends out) {
    for_each_pair_of_factors([&](const IntervalArray& left, const IntervalArray& right, Index depth) {
      add_chunk(left, right, depth);
    });
    std::vector<DeferredCell> deferred;
    for (Index batch = 0; batch < batch_cells_.size(); ++batch) {
      const Side& columns = sides_[1];
      const double* nonzero = &columns.nonzero_alone[columns.batch_lines[batch]];
      are_columns_alike_ = !nonzero_ && std::ranges::all_of(columns.lines, [&](Index line) {
        return nonzero[line] == *nonzero;
      });
      for (Index row = 0; row < sides_[0].lines.size(); ++row)
        settle_row(batch, row, start, rule, out, deferred);
    }
    if (deferred.empty()) return;
    for_each_pair_of_factors([&](const IntervalArray& left, const IntervalArray& right, Index depth) {
      IntervalArray products(0, depth);
      for (DeferredCell& own : deferred) {
        for (Index done = 0; done < depth && !is_past_help(own);) {
          const Index terms = done == 0 && own.has_infinity ? std::min(depth, terms_to_try) : depth - done;
          multiply_terms(tier_.errors(), left.ends.from(own.left * depth + done),
                         right.ends.from(own.right * depth + done), terms, products.ends);
          op_loops().add_terms(products.ends, 1, terms, &own.totals);
          done += terms;
        }
      }
    });
    for (const DeferredCell& own : deferred) rule.apply(own.totals, out.low[own.cell], out.high[own.cell]);
  }

 private:
  struct Side {
    /// A line's index in its factor is batch_lines[batch] + lines[i].
    std::vector<Index> batch_lines;
    std::vector<Index> lines;
    /// What each line adds to a cell's offset in the result.
    std::vector<Index> cells;
    Index width = 0;
    /// Each line's totals, and its count of nonzero terms in the chunks where the other factor had no zero.
    std::vector<TermTotals> totals;
    std::vector<double> nonzero_alone;
    /// Whether some cell of each line may be 0. Empty unless the tier prefers numbers.
    std::vector<bool> holds_zero;
  };
  struct DeferredCell {
    Index cell;
    Index left;
    Index right;
    TermTotals totals{};
    bool has_infinity = false;
  };

  /// Whether the terms so far make the cell NaN or unbounded, whatever the others are.
  bool is_past_help(const DeferredCell& own) const {
    if (std::isnan(own.totals.low) && std::isnan(own.totals.high)) return true;
    const bool has_nan = std::isnan(sides_[0].totals[own.left].low + sides_[1].totals[own.right].low);
    return own.totals.low == -HUGE_VAL && own.totals.high == HUGE_VAL && !has_nan;
  }

  static Index padded(const Side& side) {
    return (side.lines.size() + side.width - 1) / side.width * side.width;
  }

  template <class Visit>
  void for_each_pair_of_factors(Visit visit) {
    for_each_chunk(
        sum_, scope_, factor_cells / std::max(sides_[0].totals.size(), sides_[1].totals.size()), [&] {
          const auto factor = [&](std::size_t operand) {
            return factor_of(tier_, sum_, operand, batch_ | sum_.side(operand) | sum_.reduced, scope_);
          };
          const IntervalArray left = factor(operands_[0]);
          const IntervalArray right = factor(operands_[1]);
          visit(left, right, cells_in(scope_.box, sum_.reduced));
        });
  }

  template <Part of_left, Part of_right>
  void add_products(const IntervalArray& left, const IntervalArray& right, Index depth, Doubles& sums) {
    if (!sums) sums = zero_doubles(matrix_ * batch_cells_.size() + lane_padding);
    const auto& [rows, columns] = sides_;
    // Every part but the middle only widens an interval, so the inner tier may leave terms out of it.
    const Index terms =
        of_left == Part::middle ? depth : static_cast<Index>(std::ceil(share_ * static_cast<double>(depth)));
    for (Index batch = 0; batch < batch_cells_.size(); ++batch) {
      const Doubles packed_rows = pack<of_left>(
          {left.ends.from(rows.batch_lines[batch] * depth), rows.lines, depth}, terms, rows.width);
      const Doubles packed_columns = pack<of_right>(
          {right.ends.from(columns.batch_lines[batch] * depth), columns.lines, depth}, terms, columns.width);
      for (Index column = 0; column < columns.lines.size(); column += columns.width) {
        for (Index row = 0; row < rows.lines.size(); row += rows.width) {
          loop_.add_products(&packed_rows[row * terms], &packed_columns[column * terms], terms,
                             &sums[batch * matrix_ + row * pitch_ + column], pitch_);
        }
      }
    }
  }

  /// Returns the totals of each line of this chunk of a factor, and merges their grains and NaNs into `side`.
  static std::vector<TermTotals> total_lines(const IntervalArray& factor, Index depth, Side& side) {
    std::vector<TermTotals> own(side.totals.size());
    op_loops().add_terms(factor.ends, own.size(), depth, own.data());
    for (Index line = 0; line < own.size(); ++line) {
      side.totals[line].grain = std::min(side.totals[line].grain, own[line].grain);
      // Infinities of both signs also make a total NaN, so the cells are searched for a real NaN.
      const double* low = factor.ends.low + line * depth;
      if (std::isnan(own[line].low) &&
          std::any_of(low, low + depth, [](double end) { return std::isnan(end); }))
        side.totals[line].low = NAN;
      const double* high = factor.ends.high + line * depth;
      for (Index term = 0; !side.holds_zero.empty() && term < depth; ++term) {
        if (low[term] <= 0 && high[term] >= 0) side.holds_zero[line] = true;
      }
    }
    return own;
  }

  void add_chunk(const IntervalArray& left, const IntervalArray& right, Index depth) {
    add_products<Part::middle, Part::middle>(left, right, depth, middle_);
    const std::array own{total_lines(left, depth, sides_[0]), total_lines(right, depth, sides_[1])};
    if (tier_.errors().is_true_value()) return;
    const auto is_wide = [](const TermTotals& line) { return line.grain == 0; };
    const auto has_zero = [depth](const TermTotals& line) {
      return line.nonzero < static_cast<double>(depth);
    };
    add_products<Part::magnitude, Part::magnitude>(left, right, depth, magnitude_);
    if (tier_.errors().is_outer()) {
      // These two terms bound from above how far a product of intervals reaches from that of its midpoints.
      add_products<Part::radius, Part::magnitude>(left, right, depth, radius_);
      add_products<Part::size_of_middle, Part::radius>(left, right, depth, radius_);
    } else {
      // These two terms bound from below how far a product of intervals reaches from that of its midpoints.
      if (std::ranges::any_of(own[0], is_wide))
        add_products<Part::radius, Part::size_of_middle>(left, right, depth, radius_);
      if (std::ranges::any_of(own[1], is_wide))
        add_products<Part::least_size, Part::radius>(left, right, depth, radius_);
    }
    const bool left_has_zero = std::ranges::any_of(own[0], has_zero);
    if (left_has_zero && std::ranges::any_of(own[1], has_zero))
      return add_products<Part::is_nonzero, Part::is_nonzero>(left, right, depth, nonzero_);
    const std::size_t deciding = left_has_zero ? 0 : 1;
    for (Index line = 0; line < own[deciding].size(); ++line)
      sides_[deciding].nonzero_alone[line] += own[deciding][line].nonzero;
  }

  double nonzero_at(Index at, Index left, Index right) const {
    return sides_[0].nonzero_alone[left] + sides_[1].nonzero_alone[right] + (nonzero_ ? nonzero_[at] : 0);
  }

  /// One cell's totals. The sums of its positive and of its negative terms are only bounded: from above in
  /// the outer tier, and otherwise from below, where a bound that might be zero is set to zero.
  TermTotals totals_at(Index at, Index left, Index right) const {
    const double middle = middle_[at];
    if (!magnitude_) return {middle, middle};
    const double radius = radius_ ? radius_[at] : 0;
    const double magnitude = share_ < 1 ? std::max(magnitude_[at], std::abs(middle)) : magnitude_[at];
    const auto part = [&](double centre) {
      if (tier_.errors().is_outer()) return magnitude;
      const double noise = magnitude * 0x1p-40;
      const double least = (magnitude + centre - 3 * radius) / 2;
      return least > noise ? least : std::max(0.0, centre + radius - noise);
    };
    return {.low = middle - radius,
            .high = middle + radius,
            .positive = part(middle),
            .negative = part(-middle),
            .magnitude = magnitude,
            .nonzero = nonzero_at(at, left, right),
            .grain = sides_[0].totals[left].grain * sides_[1].totals[right].grain};
  }

  /// Gives a row's plain cells their intervals, and the others a lower end that is not finite. Returns
  /// whether all were plain.
  bool settle_plain_cells(Index first_at, Index left, Index first_right, SumRule& rule, Ends out) const {
    const std::vector<Index>& lines = sides_[1].lines;
    const double* middles = &middle_[first_at];
    if (!magnitude_) {
      // A true value is its middle.
      for (double* ends : {out.low, out.high}) std::copy_n(middles, lines.size(), ends);
      return std::isfinite(std::reduce(middles, middles + lines.size()));
    }
    const ProductTotals totals{middles, radius_ ? &radius_[first_at] : row_zeros_.get(),
                               &magnitude_[first_at]};
    const auto nonzero = [&](Index column) {
      return nonzero_at(first_at + column, left, first_right + lines[column]);
    };
    bool are_all_plain = true;
    for (Index first = 0, end = 0; first < lines.size(); first = end) {
      const double count = nonzero(first);
      end = are_columns_alike_ ? lines.size() : first + 1;
      while (end < lines.size() && nonzero(end) == count) ++end;
      are_all_plain &= rule.apply_where_plain(totals.from(first), count, end - first, out.from(first));
    }
    return are_all_plain;
  }

  void settle_row(Index batch, Index row, const IntervalArray& start, SumRule& rule, Ends out,
                  std::vector<DeferredCell>& deferred) const {
    const auto& [rows, columns] = sides_;
    const Index left = rows.batch_lines[batch] + rows.lines[row];
    const Index first_right = columns.batch_lines[batch];
    const Index first_cell = batch_cells_[batch] + rows.cells[row];
    const Index first_at = batch * matrix_ + row * pitch_;
    const Index count = columns.lines.size();
    const bool may_be_plain = start.cells == 0;
    const bool is_in_place = columns.cells.back() == count - 1;
    const Ends plain = is_in_place ? out.from(first_cell) : row_ends_.ends;
    const bool is_settled = may_be_plain && settle_plain_cells(first_at, left, first_right, rule, plain);
    for (Index column = 0; !is_in_place && column < count; ++column) {
      out.low[first_cell + columns.cells[column]] = plain.low[column];
      out.high[first_cell + columns.cells[column]] = plain.high[column];
    }
    for (Index column = 0; !is_settled && column < count; ++column) {
      if (may_be_plain && std::isfinite(plain.low[column])) continue;
      const Index right = first_right + columns.lines[column];
      settle_cell(totals_at(first_at + column, left, right),
                  {first_cell + columns.cells[column], left, right}, start, rule, out, deferred);
    }
  }

  /// Whether the row or the column has a NaN, with no 0 in the other that a kernel might skip it for.
  bool is_nan_at(Index left, Index right) const {
    const auto spoils = [](const Side& side, Index line, const Side& other, Index others_line) {
      return std::isnan(side.totals[line].low) &&
             (other.holds_zero.empty() || !other.holds_zero[others_line]);
    };
    return spoils(sides_[0], left, sides_[1], right) || spoils(sides_[1], right, sides_[0], left);
  }

  /// Computes the cell's interval from its totals, or else defers the cell to be summed term by term.
  void settle_cell(TermTotals totals, DeferredCell own, const IntervalArray& start, SumRule& rule, Ends out,
                   std::vector<DeferredCell>& deferred) const {
    if (totals.nonzero == 0) totals.grain = HUGE_VAL;
    own.has_infinity = !std::isfinite(totals.low + totals.high + totals.magnitude);
    bool must_defer = own.has_infinity;
    // The terms' grain is between the factors' and `coarsest`. The cell is deferred if exactness hangs on it.
    double coarsest =
        totals.low != totals.high ? 0 : std::min(grain_of(totals.positive), grain_of(totals.negative));
    if (start.cells != 0) {
      add_term(own.totals, start.ends.low[own.cell], start.ends.high[own.cell]);
      add_term(totals, start.ends.low[own.cell], start.ends.high[own.cell]);
      coarsest = std::min(coarsest, own.totals.grain);
    }
    if (!must_defer && coarsest > totals.grain && !rule.is_exact(totals)) {
      TermTotals at_best = totals;
      at_best.grain = coarsest;
      must_defer = rule.is_exact(at_best);
    }
    if (must_defer && !is_nan_at(own.left, own.right)) {
      deferred.push_back(own);
    } else {
      rule.apply(totals, out.low[own.cell], out.high[own.cell]);
    }
  }

  FastTier& tier_;
  const formulas::Node& sum_;
  FastTier::Scope& scope_;
  const Indices batch_;
  /// Which operand is the left factor, and which the right. The result's last index runs along a row.
  const std::array<std::size_t, 2> operands_;
  const fast::TileLoop<double> loop_ = fast::loops().double_products;
  std::array<Side, 2> sides_;
  std::vector<Index> batch_cells_;
  /// Of the terms, that count towards the permitted error.
  double share_ = 1;
  Index pitch_ = 0;
  Index matrix_ = 0;
  Doubles middle_;
  Doubles magnitude_;
  Doubles radius_;
  Doubles nonzero_;
  /// Whether all the cells in a row of the present batch have the same number of nonzero terms.
  bool are_columns_alike_ = false;
  /// Scratch space for one row of the result.
  Doubles row_zeros_;
  IntervalArray row_ends_;
};

}  // namespace

void matrix_product(FastTier& tier, const formulas::Node& sum, FastTier::Scope& scope,
                    const IntervalArray& start, SumRule& rule, Ends out) {
  MatrixProduct(tier, sum, scope).run(start, rule, out);
}

}  // namespace kernlaw::oracle::intervals
