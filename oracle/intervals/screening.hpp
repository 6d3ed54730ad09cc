// One pass of the fast tier over an answer, which finds the cells that lie outside its intervals.
#pragma once

#include <boost/dynamic_bitset.hpp>

#include "oracle/accuracy.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {

/// A bit for each cell of a tensor, by its row-major position.
using CellSet = boost::dynamic_bitset<std::uint64_t>;

/// A cell that lies outside its interval.
struct Suspect {
  Index position;
  /// About how many times the permitted error it is off, and that error.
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

/// How a cell counts that must be NaN. It is judged, but it would hide any other fault.
enum class CertainNan : std::uint8_t { not_judged, sharp };

struct ScreeningOptions {
  CertainNan counted = CertainNan::not_judged;
  /// The cells for which this holds are never suspects.
  std::function<bool(Index position)> is_excused{};
  /// The position of the cell whose interval is kept, for a recheck.
  Index sampled = 0;
};

struct Screening {
  CellSet suspects;
  /// The few that are furthest outside, the furthest first.
  std::vector<Suspect> worst{};
  Accuracy accuracy{};
  /// The positions of the cells that are blunt or not judged.
  std::vector<std::uint32_t> untold{};
  FastCell sample{};
};

/// The answer has the definition's shape, and is of type `element`.
Screening screen(FastTier& tier, std::size_t definition, const Tensor& answer, Element element,
                 const ScreeningOptions& options = {});

/// Rounded to the type. Where the tier has no errors, these are the true values.
std::vector<Word> upper_ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element);

/// Half the distance between the type's values there.
double half_step_at(double value, const FloatFormat& type);

}  // namespace kernlaw::oracle::intervals
