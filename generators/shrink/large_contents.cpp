// Plain layouts and simple cells for a large call, whole tensors at a time.
#include "core/layout.hpp"
#include "core/word.hpp"
#include "generators/shrink/large.hpp"

namespace kernlaw::gen {
namespace {

Edit on_every_tensor(const TensorEdit& edit) {
  return [=](Call& call) { for_each_tensor(call, [&](Tensor& tensor, bool) { edit(tensor); }); };
}

void fill_with_ones(Tensor& tensor) { std::ranges::fill(tensor.cells, one); }

/// For a fault that takes the wrong cell, which equal cells would hide. Few tiles are a multiple of 13 wide.
void fill_with_counts(Tensor& tensor) {
  for (std::size_t i = 0; i < tensor.cells.size(); ++i)
    tensor.cells[i] = word_of(static_cast<float>(1 + i % 13));
}

void keep_three_fraction_bits(Tensor& tensor) {
  for (Word& word : tensor.cells) {
    if (is_finite(word) && !is_subnormal(word)) word &= ~((smallest_normal >> 3) - 1);
  }
}

/// Halves the run of cells that are not ones, for as long as one half is enough.
void isolate_cells(Descent& descent, std::size_t which, Index cells) {
  const auto try_ones = [&](Index from, Index to) {
    return descent.try_edit(on_tensor(which, [=](Tensor& tensor) {
      std::ranges::fill(std::span(tensor.cells).subspan(from, to - from), one);
    }));
  };
  for (Index first = 0, end = cells; end - first > 1;) {
    const Index middle = (first + end) / 2;
    if (try_ones(middle, end)) {
      end = middle;
    } else if (try_ones(first, middle)) {
      first = middle;
    } else {
      return;
    }
  }
}

void simplify_cells(Descent& descent) {
  if (descent.try_edit(on_every_tensor(fill_with_ones))) return;
  // The tensors that are not all ones yet, and their sizes.
  std::vector<std::pair<std::size_t, Index>> tensors;
  std::size_t seen = 0;
  for_each_tensor(descent.call(), [&](const Tensor& tensor, bool) {
    if (std::ranges::count(tensor.cells, one) != std::ssize(tensor.cells))
      tensors.emplace_back(seen, tensor.cells.size());
    ++seen;
  });
  const bool has_counts = descent.try_edit(on_every_tensor(fill_with_counts));
  std::vector<std::pair<std::size_t, Index>> stubborn;
  for (const auto& [which, cells] : tensors) {
    if (descent.try_edit(on_tensor(which, fill_with_ones)) || has_counts) continue;
    if (!descent.try_edit(on_tensor(which, fill_with_counts))) stubborn.emplace_back(which, cells);
  }
  for (const auto& [which, cells] : stubborn) {
    descent.try_edit(on_tensor(which, keep_three_fraction_bits));
    isolate_cells(descent, which, cells);
  }
}

}  // namespace

void simplify_contents(Descent& descent) {
  descent.try_edit([](Call& call) {
    for_each_tensor(call, [](Tensor& tensor, bool) { tensor.layout = {}; });
    call.arrangement = {.repeats = call.arrangement.repeats};
  });
  simplify_cells(descent);
  descent.try_each(add_layout_edits);
  descent.try_each(add_number_edits);
}

}  // namespace kernlaw::gen
