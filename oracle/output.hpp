// One tensor of a call's answer: its reference values, and which answers it accepts. How it knows is hidden.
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
  /// The same, but it may stop at a cell that would take long to judge. This is only for a diagnosis, which
  /// must not offer freedoms that fail, but may overlook some that pass.
  first_or_doubtful,
  /// All of them. Soon after the verdict is in, the cells that are slow to judge are listed unjudged.
  list,
  /// The same, with far more patience. It is for an answer that was given and not asked for.
  count,
};

/// Sums that are further from their exact values than any but a very unlucky order leaves them.
struct UnusualCells {
  Index count = 0;
  /// The worst of them, its distance from its exact value, and the usual error there.
  Index position = 0;
  double error = 0;
  double usual_error = 0;
};

/// The cell to show, of an output that permits some error.
struct WorstCell {
  Index position = 0;
  /// How many times that error it is off.
  double times_permitted = 0;
  bool is_near_miss = false;
};

struct WrongCells {
  /// In order. A list has every wrong cell, and its `worst`, or else its first, is wrong.
  std::vector<Index> positions;
  /// Otherwise some of them were not judged, and may be right.
  bool is_exact = true;
  /// Only Search::count looks for these.
  UnusualCells unusual{};
  /// Only a formula's enclosure has these.
  std::optional<WorstCell> worst{};
  Accuracy accuracy{};
};

/// Positions are row-major. An output refers to its call, which must outlive it.
class Output {
 public:
  explicit Output(const Shape& extents) : shape(extents) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  const Shape shape;
  /// What its cells are rounded to.
  Element element = Element::float32;
  /// The call is the user's own, and no case of ours.
  bool is_given = false;

  /// How many terms each cell adds up, at most, or 1. It says what judging one cell costs.
  virtual Index terms_per_cell() const = 0;

  /// The specification's cells. Many are worked out in hardware, and only a sample of those exactly.
  virtual Tensor reference() const = 0;
  virtual Word reference_at(Index position) const = 0;

  /// Whether the cell may hold `answer`. Arithmetic never gives the poison, though it is a NaN.
  virtual bool accepts(Index position, Word answer, Freedoms allowed) const = 0;
  /// True only if the cell may not hold `answer`. It is quick, and so false where judging would take long.
  virtual bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const {
    return terms_per_cell() <= 1 << 12 && !accepts(position, answer, allowed);
  }
  /// The cells that are not accepted. `answer` has this shape.
  virtual WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const = 0;

  /// Whether the freedoms leave most of these cells too much room to tell a right answer from a wrong one.
  /// `scale` is the root mean square of the right cells.
  virtual bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double scale,
                           Freedoms allowed) const = 0;

  /// What the freedoms permit in one cell besides the reference. Empty if nothing.
  virtual std::string permitted_in_words(Index position, Freedoms allowed) const = 0;
  /// The same, for a program that judges without the oracle: ranges of the type's values in the order of
  /// their bits, where a NaN stands for any. They may be off at the margins, but hold `seen` only if it is
  /// accepted.
  virtual std::vector<WordRange> accepted_ranges(Index position, Word seen, Freedoms allowed) const = 0;

  /// The freedoms that can change the verdict on an answer, and that a diagnosis may name.
  virtual Freedoms relevant_freedoms() const = 0;
  /// Whether every cell is a copy, which keeps all its bits.
  virtual bool is_copy() const = 0;

  /// Works the cells out in rationals, which are the definition, as well as in integers: a sample, if many.
  /// Throws std::logic_error if the two differ.
  virtual void confirm() const = 0;
};

}  // namespace kernlaw::oracle
