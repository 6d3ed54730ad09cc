// A small case makes and frees dozens of small blocks of memory, so a worker keeps those for its next case.
#pragma once

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace kernlaw {

/// While one lasts, its thread keeps some of the blocks that it releases. Every block is one of malloc's, so
/// it may as well go to another thread, to `realloc` or to `free`.
class SpareBlocks {
 public:
  SpareBlocks() : outer_(std::exchange(current_, this)) {}
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks() {
    current_ = outer_;
    for (Shelf& shelf : shelves_) {
      while (shelf.count > 0) std::free(shelf.take());
    }
  }

  /// Null if memory has run out.
  static void* allocate(std::size_t bytes) {
    if (current_ == nullptr || bytes > most_bytes) return std::malloc(bytes);
    const std::size_t units = (bytes + unit - 1) / unit;
    Shelf& shelf = current_->shelves_[units];
    return shelf.count > 0 ? shelf.take() : std::malloc(units * unit);
  }

  /// The block has at least so many bytes.
  static void release(void* block, std::size_t bytes) {
    if (current_ != nullptr && block != nullptr && bytes >= unit && bytes <= most_bytes) {
      Shelf& shelf = current_->shelves_[bytes / unit];
      if (shelf.count < most_on_a_shelf) return shelf.put(block);
    }
    std::free(block);
  }

 private:
  static constexpr std::size_t unit = sizeof(void*);
  static constexpr std::size_t most_bytes = 1024;
  static constexpr std::size_t most_on_a_shelf = 32;

  /// Blocks of at least as many units as the shelf's place. Each holds the address of the next.
  struct Shelf {
    void* first = nullptr;
    std::size_t count = 0;

    void put(void* block) {
      std::memcpy(block, &first, unit);
      first = block;
      ++count;
    }
    void* take() {
      void* const block = first;
      std::memcpy(&first, block, unit);
      --count;
      return block;
    }
  };

  static inline thread_local SpareBlocks* current_ = nullptr;
  SpareBlocks* outer_;
  std::array<Shelf, most_bytes / unit + 1> shelves_{};
};

}  // namespace kernlaw
