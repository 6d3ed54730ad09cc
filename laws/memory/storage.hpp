// The checker's own memory for a buffer.
#pragma once

#include <memory>

#include "core/shared_memory.hpp"
#include "laws/memory/buffer_plan.hpp"

namespace kernlaw {

/// It is kept from call to call, and is not initialised.
class Storage {
 public:
  /// At an aligned address. What it held is lost. Throws InputError if a sparse buffer cannot be mapped.
  std::byte* reserve(const BufferPlan& plan, bool needs_holes = false);
  /// A limit on the size of files may forbid such a buffer.
  bool has_room_for_holes(const BufferPlan& plan);
  /// Where the last sparse buffer lies.
  SharedMemory& sparse() { return sparse_.value(); }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  Index size_ = 0;
  std::optional<SharedMemory> sparse_;
};

}  // namespace kernlaw
