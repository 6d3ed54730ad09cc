// The exact tier: computes the interval of one cell of a formula in MPFR, by the rules that define it.
#pragma once

#include <unordered_map>

#include "formulas/sizes.hpp"
#include "oracle/intervals/rules.hpp"
#include "oracle/intervals/sum_kinds.hpp"

namespace kernlaw::oracle::intervals {

/// The call and its sizes must outlive the tier.
class ExactTier {
 public:
  /// Gives the interval of a definition's cell, by its row-major position.
  using CellSource = std::function<Interval(std::size_t definition, Index position)>;
  /// `operands`, if given, supplies the cells of other definitions, so a cell costs only its own statement.
  ExactTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors,
            CellSource operands = {});

  const ErrorModel& errors() const { return errors_; }
  /// The interval of a definition's cell, by its row-major position. Empty if that takes over `most_ops` ops.
  /// Throws InputError if the formula reads out of range.
  std::optional<Interval> cell(std::size_t definition, Index position, Index most_ops = UINT64_MAX);
  /// The number of ops that the last call of `cell` evaluated.
  Index ops() const { return ops_; }

 private:
  /// Where a node is evaluated: a definition, and the values of its indices and of the enclosing reductions'.
  struct Scope {
    const formulas::Definition& definition;
    std::array<std::int64_t, formulas::most_indices> at{};
    /// The value of the innermost `let`.
    const Interval* bound = nullptr;
  };
  struct Truth {
    bool may_hold = false;
    bool may_fail = false;
    /// An operand may be NaN, so the condition may go either way, and the `where` may give NaN.
    bool has_nan = false;
  };

  Interval defined(std::size_t definition, Index position);
  Interval value(const formulas::Node& node, Scope& scope);
  Interval computed(const formulas::Node& node, Scope& scope);
  Interval arithmetic(const formulas::Node& node, Scope& scope);
  Interval picked(const formulas::Node& node, Scope& scope);
  Interval reduction(const formulas::Node& node, Scope& scope);
  Truth truth(const formulas::Node& node, Scope& scope);
  std::int64_t position(const formulas::Node& node, Scope& scope);
  Index position_read(const formulas::Node& read, const Shape& shape, Scope& scope);

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes& sizes_;
  const ErrorModel errors_;
  const IntervalRules rules_;
  SumKinds sum_kinds_{call_, errors_.allowed};
  const CellSource operands_;
  std::vector<Shape> shapes_;
  std::vector<std::unordered_map<Index, Interval>> known_;
  std::map<const formulas::Node*, std::vector<Index>> pick_starts_;
  Index ops_ = 0;
  Index most_ops_ = 0;
};

/// Throw the InputError of a formula whose index arithmetic fails, or that reads out of range.
[[noreturn]] void fail_position(const formulas::Program& program, const formulas::Node& node);
[[noreturn]] void fail_read(const formulas::Program& program, const formulas::Node& read, const Shape& shape,
                            std::size_t axis, std::int64_t position);
[[noreturn]] void fail_pick(const formulas::Program& program, const formulas::Node& pick, Index cells,
                            std::int64_t position);

/// The first value of a pair of 4-bit floats, or for an odd `half` the second.
inline double unpacked_half(double byte, double half) {
  return float_of(halves_of_pair(word_of(static_cast<float>(byte)))[static_cast<std::int64_t>(half) & 1]);
}
inline double value_of(const Scalar& scalar) { return scalar.given.value_or(float_of(scalar.word)); }

}  // namespace kernlaw::oracle::intervals
