// The interface to one result tensor of a model: its reference values, and which answers it accepts.
#pragma once

#include "core/dtype.hpp"
#include "kernlaw/oracle.hpp"
#include "oracle/accuracy.hpp"

#include <optional>

namespace kernlaw::oracle {

/// The lowest and the highest of some words.
using WordRange = std::pair<Word, Word>;

/// How far a search for wrong cells goes.
enum class Search : std::uint8_t {
  first,
  /// Like `first`, but a cell that is slow to judge may be returned as wrong. Only a diagnosis uses this: it
  /// must not suggest freedoms that fail, but may overlook some that pass.
  first_or_undecided,
  /// Every wrong cell. Soon after the first is confirmed, other suspects are listed without an exact check.
  list,
  /// Like `list`, with a far larger budget for exact checks. `verify` uses it on the user's own answer.
  count,
};

/// Sums that are inside the worst-case bound, but beyond the usual error of docs/verdicts.md.
struct UnusualCells {
  Index count = 0;
  /// The worst such cell, its distance from its exact value, and the usual error there.
  Index position = 0;
  double error = 0;
  double usual_error = 0;
  /// False if `count` is only an upper bound.
  bool is_exact = true;
};

/// The wrong cell of a formula's result that a report shows.
struct WorstCell {
  Index position = 0;
  /// The cell's error, as a multiple of the permitted error.
  double times_permitted = 0;
  bool is_near_miss = false;
};

/// How a whole result breaks the `accuracy` law.
struct Inaccuracy {
  std::string in_words;
  /// Its error, as a multiple of the model kernel's.
  double excess = 0;
};

/// Thrown by an output that lacks what it needs to judge an answer. The case is then declined.
class CannotJudge : public InputError {
 public:
  using InputError::InputError;
};

struct WrongCells {
  /// Sorted. A full list holds every wrong cell. `worst`, or else the first position, is certainly wrong.
  std::vector<Index> positions;
  /// False if some of `positions` were listed without an exact check, and so may be right.
  bool is_exact = true;
  /// Only Search::count looks for unusual sums.
  UnusualCells unusual{};
  /// Only the output of a formula sets `worst` and `accuracy`.
  std::optional<WorstCell> worst{};
  Accuracy accuracy{};
  std::optional<Inaccuracy> inaccuracy{};
};

/// Positions are row-major. An output refers to its call, which must outlive it.
class Output {
 public:
  explicit Output(const Shape& extents) : shape(extents) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  const Shape shape;
  /// The dtype that the cells are rounded to.
  Element element = Element::float32;
  /// The user gave the call, as with `verify`. Otherwise our generators drew it.
  bool is_given = false;

  /// A bound on the terms that one cell adds up, or 1 if it is no sum: the cost of judging a cell.
  virtual Index terms_per_cell() const = 0;

  /// The specification's cells. A large output is computed in hardware, and only a sample is checked exactly.
  virtual Tensor reference() const = 0;
  virtual Word reference_at(Index position) const = 0;

  /// Whether the cell may hold `answer`. The poison NaN of an unwritten cell never counts as a computed NaN.
  virtual bool accepts(Index position, Word answer, Freedoms allowed) const = 0;
  /// A quick test that the cell may not hold `answer`. It gives up, and returns false, where that takes long.
  virtual bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const {
    return terms_per_cell() <= 1 << 12 && !accepts(position, answer, allowed);
  }
  /// The cells of `answer` that are not accepted. `answer` must have this output's shape.
  virtual WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const = 0;

  /// Whether the freedoms permit so much error in most of `positions` that a wrong answer would pass too.
  /// `scale` is the root mean square of the right cells.
  virtual bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double scale,
                           Freedoms allowed) const = 0;

  /// A phrase for reports, on what the freedoms permit in one cell besides the reference. Empty if nothing.
  virtual std::string describe_permitted(Index position, Freedoms allowed) const = 0;
  /// One cell's permitted values, for a reproducer that has no oracle. Ranges are ordered by their bits, and
  /// a NaN stands for any NaN. They may be off at the ends, but hold `seen` only if it is accepted.
  virtual std::vector<WordRange> accepted_ranges(Index position, Word seen, Freedoms allowed) const = 0;

  /// For indices, a number for each cell: cells with the same number must differ, where the reference's do.
  virtual std::vector<Word> distinct_within() const { return {}; }

  /// The freedoms that can change the verdict on an answer, and that a diagnosis may name.
  virtual Freedoms relevant_freedoms() const = 0;
  /// The lines of a reference at which those freedoms act on this output, as "file.py:12", each once.
  virtual std::vector<std::string> lines_using(Freedoms /*freedoms*/) const { return {}; }
  /// The line of a reference whose step has the largest value on the way to this output. Empty if unknown.
  virtual std::string line_of_largest_step() const { return {}; }
  /// Whether every cell is a copy, which keeps all its bits.
  virtual bool is_copy() const = 0;

  /// A self-check before a failure is reported: recomputes a sample of the cells by the definition, and
  /// throws std::logic_error if the quicker arithmetic disagrees.
  virtual void confirm() const = 0;
};

}  // namespace kernlaw::oracle
