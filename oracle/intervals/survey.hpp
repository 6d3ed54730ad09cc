// One pass of the fast tier over an answer.
#pragma once

#include "oracle/accuracy.hpp"
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::enclosure {

/// A cell that the fast tier does not accept.
struct OpenCell {
  Index position;
  /// About how many times the permitted error it is off, and that error.
  float times_permitted;
  float permitted;
};

struct Survey {
  std::vector<OpenCell> open;
  Accuracy accuracy;
  /// The positions of the cells that are blunt or not judged.
  std::vector<std::uint32_t> untold;
};

/// How a cell counts that must be NaN. It is judged, but it would hide any other fault.
enum class CertainNan : std::uint8_t { not_judged, sharp };

/// The answer has the definition's shape, and is of type `element`.
Survey survey_of(FastTier& tier, std::size_t definition, const Tensor& answer, Element element,
                 CertainNan counted = CertainNan::not_judged);

/// Rounded to the type. Where the tier has no errors, these are the true values.
std::vector<Word> upper_ends_of(FastTier& tier, std::size_t definition, const Shape& shape, Element element);

/// Half the distance between the type's values there.
double half_step_at(double value, const Narrowing& type);

}  // namespace kernlaw::oracle::enclosure
