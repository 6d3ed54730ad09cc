// The program's `new` and `delete`, which go through a worker's spare blocks. The libraries leave them alone.
#include <new>

#include "runner/search/spare_blocks.hpp"

void* operator new(std::size_t bytes) {
  while (true) {
    if (void* block = kernlaw::SpareBlocks::allocate(bytes == 0 ? 1 : bytes)) return block;
    const std::new_handler make_room = std::get_new_handler();
    if (make_room == nullptr) throw std::bad_alloc();
    make_room();
  }
}

// A preloaded sanitizer would otherwise supply this one, and object when its blocks reach `free`.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  try {
    return operator new(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, const std::nothrow_t& /*tag*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t bytes) noexcept { kernlaw::SpareBlocks::release(block, bytes); }
