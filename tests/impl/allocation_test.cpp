// No kernel makes a widened copy of a tensor. This file replaces operator new for the whole program, to
// count.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "kernlaw/impl.hpp"

namespace {

std::atomic<std::size_t> bytes_allocated = 0;

void* counted(std::size_t bytes, std::size_t alignment) {
  bytes_allocated += bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0)
    throw std::bad_alloc();
  return memory;
}

}  // namespace

// Inlined, they would look to g++ like a mismatch of new and free.
[[gnu::noinline]] void* operator new(std::size_t bytes) { return counted(bytes, 1); }
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  bytes_allocated += bytes;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(bytes, static_cast<std::size_t>(alignment));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace kernlaw::impl {
namespace {

TEST(HalfKernels, AllocateNothingTheSizeOfTheirTensors) {
  constexpr Index side = 1024;
  constexpr std::size_t tensor_bytes = side * side * sizeof(HalfBits);
  set_threads(1);
  for (const Element element : {Element::bfloat16, Element::float16}) {
    const std::size_t at_start = bytes_allocated;
    std::vector<HalfBits> cells(5 * side * side);
    ASSERT_GE(bytes_allocated - at_start, 5 * tensor_bytes);
    const auto tensor = [&](Index place, const Shape& shape) {
      return View{nullptr, shape, contiguous<float>(nullptr, shape).strides, element,
                  &cells[place * side * side]};
    };
    const Shape square{1, side, side};
    const Shape line{1, side};
    const View a = tensor(0, square), b = tensor(1, square), out = tensor(2, square);
    const View skinny = tensor(3, {1, side, 8});
    const std::size_t before = bytes_allocated;
    // A new thread has none of its panels yet.
    std::jthread([&] {
      EXPECT_FALSE(div(a, b, out));
      EXPECT_FALSE(sgd_update(out, a, 0.1F));
      EXPECT_FALSE(div_backward(a, b, tensor(3, line), out, tensor(4, line)));
      EXPECT_FALSE(mean_axis(a, 2, tensor(2, line)));
      EXPECT_FALSE(mean_axis_backward(tensor(0, line), 1, out));
      EXPECT_FALSE(transpose(a, 1, 2, out));
      EXPECT_FALSE(slice_backward(tensor(0, {1, side, side / 2}), 2, 0, side, 2, out));
      EXPECT_FALSE(conv_bias_backward(tensor(0, {32, 32, 32, 32}), 256, tensor(2, {32})));
      EXPECT_FALSE(bmm(a, skinny, tensor(2, skinny.shape)));
      EXPECT_FALSE(bmm_dx(skinny, skinny, out));
      EXPECT_FALSE(bmm_dy(skinny, b, tensor(2, {1, 8, side})));
    }).join();
    EXPECT_LT(bytes_allocated - before, tensor_bytes / 2) << name_of(element);
  }
  set_threads(0);
}

}  // namespace
}  // namespace kernlaw::impl
