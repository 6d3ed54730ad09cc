// Pooled scratch arrays. The fast tier allocates several for each op, and malloc would return the larger ones
// to the system every time, which took a third of the time on attention.
#pragma once

#include <memory>

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle::intervals {

struct KeepForReuse {
  /// The array has 2 to this power cells.
  int size_class = 0;

  void operator()(double* cells) const;
};

using Doubles = std::unique_ptr<double[], KeepForReuse>;

/// The array is uninitialised.
Doubles some_doubles(Index count);
Doubles zero_doubles(Index count);

}  // namespace kernlaw::oracle::intervals
