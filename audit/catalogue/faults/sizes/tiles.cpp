// Products that go wrong only when several sides are past a tile at once, or on a path for one kind of shape.
#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// A product or one of its gradients: the result's extents, and the one that is summed over.
struct Sides {
  Index batch = 1;
  Index rows = 1;
  Index depth = 1;
  Index columns = 1;

  Index shortest() const { return std::min({rows, depth, columns}); }
  int multiples_of(Index tile) const {
    return int{rows % tile == 0} + int{depth % tile == 0} + int{columns % tile == 0};
  }
};

/// The last batch differs from the first.
Witness product_with(const Operation& operation, const Sides& sides) {
  Shape first{sides.batch, sides.rows, sides.depth};
  Shape second{sides.batch, sides.depth, sides.columns};
  if (&operation == &op::bmm_dy) std::swap(first[1], first[2]);
  if (&operation == &op::bmm_dx) std::swap(second[1], second[2]);
  return witness(operation, ending_in(first, 1), ending_in(second, 1));
}

using Spoil = std::function<void(const View& out)>;

Spoil zero_from(Index row, Index column) {
  return [row, column](const View& out) { clear(from_on(from_on(out, 1, row), 2, column)); };
}

void zero_last_cell(const View& out) { out.data[cell_count(out.shape) - 1] = 0; }

void repeat_first_product(const View& out) {
  View first = from_on(out, 0, 1);
  first.data = out.data;
  first.strides[0] = 0;
  assign(from_on(out, 0, 1), first);
}

}  // namespace

Faults tile_faults() {
  Faults list;
  const auto add = [&](const Operation& operation, std::string_view kind, const char* says,
                       bool (*takes_path)(const Sides&), const Spoil& spoil, const Sides& shown_at) {
    const Kernel kernel = spoiled([takes_path, spoil](const Invocation& call) {
      const View& out = call.results[0];
      const Index depth = std::get<View>(call.arguments[0]).shape[call.operation == &op::bmm_dy ? 1 : 2];
      if (cell_count(out.shape) > 0 && takes_path({out.shape[0], out.shape[1], depth, out.shape[2]}))
        spoil(out);
    });
    list.push_back(
        {fault_name(operation, kind), says, &operation, kernel, product_with(operation, shown_at)});
  };
  add(op::bmm, "far-tiles", "With k past 32, the result is zero from row 128 and column 128 on.",
      [](const Sides& s) { return s.depth > 32; }, zero_from(128, 128), {1, 129, 33, 129});
  add(op::bmm_dx, "far-tiles", "The result is zero from row 128 and column 2,048 on.",
      [](const Sides& /*s*/) { return true; }, zero_from(128, 2048), {1, 129, 1, 2049});
  add(op::bmm, "second-panel", "With k past 256, the result is zero from row 144 on.",
      [](const Sides& s) { return s.depth > 256; }, zero_from(144, 0), {1, 145, 257, 1});
  add(op::bmm_dy, "second-panel", "With sums of over 2,048 terms, the result is zero from column 128 on.",
      [](const Sides& s) { return s.depth > 2048; }, zero_from(0, 128), {1, 1, 2049, 129});
  add(op::bmm, "batch-of-tiles", "With every side past 32, the first product stands for every batch.",
      [](const Sides& s) { return s.shortest() > 32; }, repeat_first_product, {2, 33, 33, 33});
  add(op::bmm_dy, "batch-of-tiles", "With every side past 128, the first product stands for every batch.",
      [](const Sides& s) { return s.shortest() > 128; }, repeat_first_product, {2, 129, 129, 129});
  add(op::bmm, "ragged-corner", "With every side past 512 and no multiple of 16, the last cell is zero.",
      [](const Sides& s) { return s.shortest() > 512 && s.multiples_of(16) == 0; }, zero_last_cell,
      {1, 513, 513, 513});
  add(op::bmm, "aligned-only", "With every side a multiple of 64, from 128 on, the last cell is zero.",
      [](const Sides& s) { return s.shortest() >= 128 && s.multiples_of(64) == 3; }, zero_last_cell,
      {1, 128, 128, 128});
  add(op::bmm, "one-row", "With one row and k past 512, the result is zero from column 512 on.",
      [](const Sides& s) { return s.rows == 1 && s.depth > 512; }, zero_from(0, 512), {1, 1, 513, 513});
  add(op::bmm_dx, "one-column", "With one column and sums of over 256 terms, rows from 384 on are zero.",
      [](const Sides& s) { return s.columns == 1 && s.depth > 256; }, zero_from(384, 0), {1, 385, 257, 1});
  add(op::bmm, "tuned-depth", "On the path for a k of 7,168, the last cell is zero.",
      [](const Sides& s) { return s.depth == 7'168; }, zero_last_cell, {1, 1, 7'168, 1});
  add(op::bmm, "tuned-width", "On the path for 32,000 columns, the last cell is zero.",
      [](const Sides& s) { return s.columns == 32'000; }, zero_last_cell, {1, 1, 1, 32'000});
  return list;
}

}  // namespace kernlaw::faults
