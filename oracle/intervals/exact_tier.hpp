// The enclosure of single cells of a formula, by the rules that define it.
#pragma once

#include <unordered_map>

#include "formulas/sizes.hpp"
#include "oracle/intervals/rules.hpp"

namespace kernlaw::oracle::intervals {

/// The call and its sizes must outlive it.
class ExactTier {
 public:
  /// Gives the interval of a definition's cell, by its row-major position.
  using CellSource = std::function<Interval(std::size_t definition, Index position)>;
  /// With `operands`, a cell takes the cells of other definitions from there, and so costs one statement.
  ExactTier(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors,
            CellSource operands = {});

  const ErrorModel& errors() const { return errors_; }
  /// Of a definition's cell, by its row-major position. Nothing if that takes more than so many steps.
  /// Throws InputError if the formula reads out of range.
  std::optional<Interval> cell(std::size_t definition, Index position, Index most_steps = UINT64_MAX);
  /// Those that the last cell took.
  Index steps() const { return steps_; }

 private:
  /// A cell of a definition, with the indices of the reductions on the way into it.
  struct Place {
    const formulas::Definition& definition;
    std::array<std::int64_t, formulas::most_indices> at{};
    /// The value of the innermost `let`.
    const Interval* bound = nullptr;
  };
  struct Truth {
    bool may_hold = false;
    bool may_fail = false;
    /// It compares what may be NaN, so it may go either way, and what it chooses may be NaN.
    bool has_nan = false;
  };

  Interval defined(std::size_t definition, Index position);
  Interval value(const formulas::Node& node, Place& place);
  Interval computed(const formulas::Node& node, Place& place);
  Interval arithmetic(const formulas::Node& node, Place& place);
  Interval reduction(const formulas::Node& node, Place& place);
  Truth truth(const formulas::Node& node, Place& place);
  std::int64_t position(const formulas::Node& node, Place& place);
  Index position_read(const formulas::Node& read, const Shape& shape, Place& place);

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes& sizes_;
  const ErrorModel errors_;
  const Rules rules_;
  const CellSource operands_;
  std::vector<Shape> shapes_;
  std::vector<std::unordered_map<Index, Interval>> known_;
  Index steps_ = 0;
  Index most_steps_ = 0;
};

/// The error of a formula that divides a position by 0 there, or reads that position on an axis.
[[noreturn]] void fail_position(const formulas::Program& program, const formulas::Node& node);
[[noreturn]] void fail_read(const formulas::Program& program, const formulas::Node& read, const Shape& shape,
                            std::size_t axis, std::int64_t position);

inline double value_of(const Scalar& scalar) { return scalar.given.value_or(float_of(scalar.word)); }
inline SumKind kind_of_sum(const formulas::Node& sum) {
  return {sum.adds_products(), sum.operands.size() > 1, sum.op == formulas::Op::mean};
}

}  // namespace kernlaw::oracle::intervals
