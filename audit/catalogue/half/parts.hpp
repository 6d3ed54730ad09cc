// What the catalogue's 16-bit kernels are built from.
#pragma once

#include "audit/catalogue/correct_kernels.hpp"
#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::half {

inline constexpr std::array types{Element::bfloat16, Element::float16};

faults::Faults faults_in(Element dtype);
std::vector<RightKernel> right_kernels_in(Element dtype);
/// In float32 they take their operands as tf32.
std::vector<RightKernel> matrix_units_in(Element dtype);

/// To nearest, ties to even, keeping so many fraction bits within the type's range. It shares nothing with
/// the oracle.
float rounded(float value, Element dtype, int fraction_bits);
inline float rounded(float value, Element dtype) {
  return rounded(value, dtype, dtype_of(dtype).fraction_bits);
}

using Rounding = std::function<float(float value, Element dtype)>;
inline const Rounding to_nearest = [](float value, Element dtype) { return rounded(value, dtype); };

/// Runs a float32 kernel on widened, contiguous copies of the tensors, and stores what it wrote. It takes no
/// tape.
Kernel widening(const Kernel& in_float32, const Rounding& rounding = to_nearest);

/// Float32 kernels that round to `element` along the way.
/// Of sum_all, sum_axis or bmm: the running sum is rounded after every `period` terms.
Kernel with_half_sums(Element dtype, Index period);
/// Of sgd_update: the product is rounded.
Kernel with_half_product(Element dtype);
/// Of mul_backward: each product is rounded, and so is their sum before the buffer is added.
Kernel with_half_gradient_steps(Element dtype);

/// bmm on a model of the H100's matrix unit, in float32 or on widened operands.
Kernel on_matrix_unit(Element dtype);

/// The same calls in another type, of which their cells must be values.
faults::Witness in_type(Element dtype, const faults::Witness& witness);

/// From here on, the type cannot hold an odd number.
inline float first_sparse_integer(Element dtype) {
  return static_cast<float>(1 << dtype_of(dtype).precision());
}
/// The distance from 1 to the next value.
inline float ulp_of_one(Element dtype) { return 2 / first_sparse_integer(dtype); }

enum class Fp8Unit : std::uint8_t { h100, ada, b200 };
/// The sum of the products of float8_e4m3fn codes, as that matrix unit accumulates it.
float sum_on(Fp8Unit which, std::span<const float> x, std::span<const float> y);

}  // namespace kernlaw::half
