// Ordered sums: each sum takes its terms in row-major order, and many sums advance together.
//
// A sum is a float32 until its last term is in, whatever the types of the terms and of the result.
#pragma once

#include "impl/simd/block.hpp"
#include "kernlaw/tensor.hpp"

namespace kernlaw::impl {

/// One term for each cell of dz, to whose shape the other inputs broadcast. It lives for one call only.
struct Terms {
  Term term;
  const ConstView& dz;
  const ConstView& factor = dz;
  const ConstView& dividend = dz;
};

/// Adds each term into the cell of g that broadcasts to it.
void accumulate(const Terms& terms, const View& g);

/// The two gradients of one arithmetic operation. They have the same dz, which passes through the caches once
/// if its layout allows.
void accumulate_both(const Terms& first, const View& ga, const Terms& second, const View& gb);

enum class Threads : std::uint8_t { shared, caller_only };

/// As accumulate, with every sum starting at +0.0.
void sum_terms(const Terms& terms, const View& out, Threads use = Threads::shared);

/// The same, with each sum divided before it is rounded to the type of `out`.
void mean_of_terms(const Terms& terms, float count, const View& out);

}  // namespace kernlaw::impl
