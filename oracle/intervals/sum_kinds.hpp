// What kind each sum of a call is, as far as its permitted error depends on that.
#pragma once

#include "formulas/program.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::intervals {

/// The call must outlive it.
class SumKinds {
 public:
  SumKinds(const Call& call, Freedoms allowed)
      : call_(call), may_use_fp8_units_((allowed & (freedom::truncate | freedom::fp8_sums)) != 0) {}

  SumKind of(const formulas::Node& sum);

 private:
  /// Follows a factor back to the 8-bit floats that it is made of, through anything but a reduction.
  Fp8Factors codes_in(const formulas::Node& node);

  const Call& call_;
  const bool may_use_fp8_units_;
  std::vector<Fp8Factors> of_arguments_;
  std::vector<Fp8Factors> of_definitions_;
};

}  // namespace kernlaw::oracle::intervals
