// One pass of the fast tier over an answer, which finds the cells that lie outside its intervals.
#pragma once

#include <boost/dynamic_bitset.hpp>

#include "oracle/accuracy.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"
#include "oracle/intervals/recorded_cells.hpp"

namespace kernlaw::oracle::intervals {

/// A bit for each cell of a tensor, by its row-major position.
using CellSet = boost::dynamic_bitset<std::uint64_t>;

/// A cell whose answer lies outside its fast interval.
struct Suspect {
  Index position;
  /// About how far the answer is off, as a multiple of the permitted error, and that error itself.
  float times_permitted;
  float permitted;
};

/// The interval that the fast tier gave one cell of a definition.
struct FastCell {
  std::size_t definition = 0;
  Index position = 0;
  double low = NAN;
  double high = NAN;
};

/// How Accuracy counts a cell that must be NaN. Such a cell is checked, but it would hide any other fault.
enum class CertainNan : std::uint8_t { not_judged, sharp };

struct ScreeningOptions {
  CertainNan counted = CertainNan::not_judged;
  /// The cells for which this holds are never suspects.
  std::function<bool(Index position)> is_excused{};
  /// The position of the cell whose interval is kept, for a recheck.
  Index sampled = 0;
  /// For a reference, what changes each cell's interval before it is compared and counted.
  const RecordedCells* recorded = nullptr;
};

struct Screening {
  CellSet suspects;
  /// The few suspects that are furthest outside their intervals, the furthest first.
  std::vector<Suspect> worst{};
  Accuracy accuracy{};
  /// The positions of the cells that are blunt or not judged.
  std::vector<std::uint32_t> not_sharp{};
  FastCell sample{};
  /// For a reference, a few of the cells whose true values lie furthest outside their intervals.
  std::vector<Index> stray_truths{};
};

/// `answer` must have the definition's shape, and the dtype `element`.
Screening screen(FastTier& tier, std::size_t definition, const Tensor& answer, Element element,
                 const ScreeningOptions& options = {});

/// Each interval's upper end, rounded to `element`. For a tier with no errors, these are the true values.
std::vector<Word> upper_ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element);

/// Each interval's lower and upper end, rounded outward to float32, or as a result of a narrower `element`
/// is rounded. One that may be NaN has no bounds.
std::array<Tensor, 2> ends_of(FastTier& tier, std::size_t definition, const Shape& shape,
                              Element element = Element::float32);

double half_ulp_at(double value, const FloatFormat& type);

}  // namespace kernlaw::oracle::intervals
