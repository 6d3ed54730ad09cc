// Scratch arrays. The fast tier makes and drops several for each step, and the C library would give the
// larger ones back to the system every time, which took a third of attention's time.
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

/// They hold anything.
Doubles some_doubles(Index count);
Doubles zero_doubles(Index count);

}  // namespace kernlaw::oracle::intervals
