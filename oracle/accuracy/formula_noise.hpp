// How much noise a model kernel gives each node of a formula.
#pragma once

#include <unordered_map>

#include "formulas/sizes.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::accuracy {

/// One rounding, as a model kernel makes it: v becomes v * (1 - bias ± spread) ± absolute.
struct Noise {
  double spread = 0;
  /// What every value loses alike, as it does where bits are cut off.
  double bias = 0;
  double absolute = 0;
  /// A small value may also be off by this much, or by all of itself.
  double underflow = 0;
  /// In every second run, a value under this is lost, as `half-flush` permits.
  double flushed_below = 0;
  /// The error is that of a table, not of a rounding. So in every second run all values get one sign.
  bool may_be_one_sided = false;
  /// Roundings of one source round equal values alike. An input is one source, wherever it is read.
  std::uint64_t source = 0;

  /// The signs depend only on the run, the source and the value, so a tile that is computed twice agrees.
  /// The values are those of an IntervalArray, which has padding.
  void apply(Index run, std::span<double> values) const;
};

using NodeNoise = std::unordered_map<const formulas::Node*, std::vector<Noise>>;

/// The noise of the hardware's tanh at that node.
inline Noise tanh_noise(const formulas::Node& node) {
  return {.spread = hardware_tanh_error, .may_be_one_sided = true, .source = ~node.at};
}

/// The roundings of each node that has any, but for `within` and `by_tanh`, whose amounts are values.
NodeNoise noise_of_nodes(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors,
                         Element working);

}  // namespace kernlaw::oracle::accuracy
