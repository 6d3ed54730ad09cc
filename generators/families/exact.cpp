#include <cmath>

#include "core/layout.hpp"
#include "generators/families/tensor.hpp"

namespace kernlaw::gen {
namespace {

/// Keeps every sum of products far below 2^24.
constexpr Index most_exact_cells = 1 << 15;

bool is_divisor(const Call& call, const Tensor& tensor) {
  return call.operation == &op::div_backward && &tensor == &call.tensor("b");
}

}  // namespace

Family everyday(const Family& family) {
  return {.operation = family.operation,
          .draw = family.draw,
          .largest = std::min(family.largest, Size::medium),
          .refill = family.refill};
}

Family either(const Family& first, const Family& second) {
  return {first.operation,
          [a = first.draw, b = second.draw](Draw& draw) { return draw.one_in(2) ? a(draw) : b(draw); }};
}

Family exact(const Family& family) {
  Family exact_family = everyday(family);
  exact_family.draw = [inexact = family.draw](Draw& draw) {
    for (;; draw.size = Size::small) {
      Call call = inexact(draw);
      draw.palette = Palette::integers;
      for_each_tensor(call, [&](Tensor& tensor, bool) {
        const bool divides = is_divisor(call, tensor);
        for (Word& cell : tensor.cells)
          cell = divides ? word_of(draw.pick({1.0F, -1.0F, 2.0F, -2.0F, 4.0F})) : draw.word();
        untie(tensor.layout);
        settle(tensor);
      });
      if (is_exact(call)) return call;
    }
  };
  return exact_family;
}

bool is_exact(const Call& call) {
  bool exact = true;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    const bool divides = is_divisor(call, tensor);
    exact = exact && tensor.cells.size() <= most_exact_cells &&
            std::ranges::all_of(tensor.cells, [divides](Word word) {
              const float size = std::abs(float_of(word));
              return divides ? size == 1 || size == 2 || size == 4
                             : size <= 8 && size == static_cast<float>(static_cast<int>(size));
            });
  });
  return exact;
}

}  // namespace kernlaw::gen
