// The classes of input that any call can be sorted into, whatever its operation.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw::gen {

using Traits = std::uint32_t;

namespace trait {
inline constexpr Traits all_finite = 1U << 0;
inline constexpr Traits negative_zero = 1U << 1;
inline constexpr Traits subnormal = 1U << 2;
inline constexpr Traits largest = 1U << 3;
inline constexpr Traits infinite = 1U << 4;
inline constexpr Traits quiet_nan = 1U << 5;
inline constexpr Traits signalling_nan = 1U << 6;
inline constexpr Traits rank_zero = 1U << 7;
inline constexpr Traits high_rank = 1U << 8;
inline constexpr Traits empty = 1U << 9;
inline constexpr Traits huge_empty = 1U << 10;
inline constexpr Traits past_tile = 1U << 11;
inline constexpr Traits parallel = 1U << 12;
inline constexpr Traits long_axis = 1U << 13;
inline constexpr Traits past_2_24 = 1U << 14;
inline constexpr Traits past_31_bits = 1U << 15;
inline constexpr Traits past_64_bits = 1U << 16;
inline constexpr Traits contiguous = 1U << 17;
/// The LayoutTraits follow in their own order.
inline constexpr unsigned first_layout_bit = 18;
inline constexpr Traits offset = offset_layout << first_layout_bit;
inline constexpr Traits permuted = permuted_layout << first_layout_bit;
inline constexpr Traits stepped = stepped_layout << first_layout_bit;
inline constexpr Traits reversed = reversed_layout << first_layout_bit;
inline constexpr Traits broadcast = broadcast_layout << first_layout_bit;
inline constexpr Traits aliased = aliased_layout << first_layout_bit;
inline constexpr Traits transposed_view = 1U << 24;
inline constexpr Traits shifted_view = 1U << 25;
inline constexpr Traits strided_result = 1U << 26;
inline constexpr Traits padded = 1U << 27;
inline constexpr Traits far_stride = 1U << 28;
inline constexpr Traits reused_input = 1U << 29;

inline constexpr Traits words =
    all_finite | negative_zero | subnormal | largest | infinite | quiet_nan | signalling_nan;
inline constexpr Traits layouts = contiguous | (any_layout & ~aliased_layout) << first_layout_bit;
inline constexpr Traits large = parallel | long_axis;
/// What a case has by being simple. Shrinking leads there, so these say nothing about a failure.
inline constexpr Traits plain = all_finite | rank_zero | contiguous;
}  // namespace trait

inline constexpr std::array<std::string_view, 30> trait_names{"all words finite",
                                                              "negative zero",
                                                              "subnormal",
                                                              "largest finite",
                                                              "infinity",
                                                              "quiet NaN",
                                                              "signalling NaN",
                                                              "rank 0",
                                                              "rank 4 or more",
                                                              "empty",
                                                              "empty with a huge extent",
                                                              "over 64 cells",
                                                              "over 2^16 cells",
                                                              "an axis over 2^16",
                                                              "over 2^24 cells",
                                                              "a number of 2^31 or more",
                                                              "a number of 2^64 or more",
                                                              "contiguous",
                                                              "offset",
                                                              "permuted",
                                                              "stepped",
                                                              "reversed",
                                                              "stride 0",
                                                              "aliased inputs",
                                                              "a transposed view of another input",
                                                              "a shifted view of another input",
                                                              "a result that is not contiguous",
                                                              "padded rows",
                                                              "a far stride",
                                                              "a result in an input's buffer"};

Traits traits_of(const Call& call);

/// The layouts of the call, less those that leave a tensor contiguous, such as a transposed row's.
Traits layouts_that_show(const Call& call);

/// The layouts that a case within the limits may be unable to show.
Traits layouts_ruled_out(const Limits& limits, Element element);

}  // namespace kernlaw::gen
