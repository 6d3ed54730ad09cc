// Memory that the checker and a subject's process both map, so that no buffer need go through a pipe.
#pragma once

#include "core/descriptor.hpp"
#include "core/pages.hpp"

namespace kernlaw {

class SharedMemory {
 public:
  SharedMemory();

  /// For the subject to inherit. -1 if the system gives no such memory.
  int descriptor() const { return file_.get(); }
  /// The first cells, after growing if need be. Empty if it cannot grow so far.
  std::span<float> first(Index count);
  /// All of it, which is more than was asked for.
  std::span<float> cells() const { return pages_.cells(); }

 private:
  Descriptor file_;
  Pages pages_;
};

}  // namespace kernlaw
