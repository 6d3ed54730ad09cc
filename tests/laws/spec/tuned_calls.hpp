// Calls on both sides of every threshold and tile of impl. The tests and scripts/mutate run the cell laws on
// them.
#pragma once

#include "core/layout.hpp"
#include "generators/draw/draw.hpp"
#include "impl/tuning.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw::impl {

class TunedCalls {
 public:
  TunedCalls() {
    around_traversals();
    around_sums();
    around_paired_gradients();
    around_bias_gradient();
    around_products();
    first_huge_ = size();
    around_uncached_writes();
  }

  Index size() const { return calls_.size(); }
  bool is_huge(Index number) const { return number >= first_huge_; }
  const Law& law_of(Index number) const {
    return law_named(std::string(calls_[number].operation->name) + "_cells");
  }

  /// Its words have full mantissas, which show the order of additions. Unless it is huge, each call comes
  /// first in a plain layout and then in a drawn one.
  Call at(Index number, Element element = Element::float32) const {
    gen::Scope scope;
    scope.element = element;
    if (number % 2 == 0 || is_huge(number)) scope.limits.layouts = 0;
    gen::Draw draw(number, gen::Size::large, 0, scope);
    draw.palette = gen::Palette::ordinary;
    Call call = calls_[number];
    for_each_tensor(call, [&](Tensor& tensor, bool written) { tensor = draw.tensor(tensor.shape, written); });
    return call;
  }

 private:
  static std::array<Index, 3> around(Index size) { return {size - 1, size, size + 1}; }
  /// Its cells are drawn only when the call is wanted.
  static Tensor of(const Shape& shape) { return {shape, {}}; }

  template <class... Arguments>
  void add(const Operation& operation, Arguments... arguments) {
    calls_.insert(calls_.end(), is_huge(size()) ? 1 : 2, make_call(operation, std::move(arguments)...));
  }

  /// A call of each kind of kernel, on matrices of this shape.
  void streams(Index rows, Index columns) {
    const Shape shape{rows, columns};
    add(op::sgd_update, of(shape), of(shape), Scalar{word_of(0.1F)});
    add(op::div, of(shape), of({columns}));
    add(op::sub, of({rows, 1}), of(shape));
    add(op::transpose, of({columns, rows}), Index{0}, Index{1});
    add(op::cat, of({rows, columns / 3}), of({rows, columns - columns / 3}), Index{1});
    for (const Index step : {1, 2}) {
      add(op::slice, of({rows, step * columns + 1}), Index{1}, Index{1}, step * columns + 1, step);
      add(op::slice_backward, of({rows, (columns - 2) / step + 1}), shape, Index{1}, Index{1}, columns, step);
    }
  }

  void sums(Index rows, Index columns) {
    const Shape shape{rows, columns};
    for (const Index axis : {0, 1}) add(op::sum_axis, of(shape), axis, Index{0});
    gradients(op::mul_backward, shape, {columns});
    gradients(op::div_backward, shape, {rows, 1});
  }

  void gradients(const Operation& operation, const Shape& a, const Shape& b) {
    const Shape shape = arithmetic_shape(a, b).value();
    add(operation, of(shape), of(a), of(b), of(a), of(b));
  }

  void products(Index batch, Index rows, Index depth, Index columns) {
    add(op::bmm, of({batch, rows, depth}), of({batch, depth, columns}));
    add(op::bmm_dx, of({batch, rows, depth}), of({batch, columns, depth}));
    add(op::bmm_dy, of({batch, depth, rows}), of({batch, depth, columns}));
  }

  void around_traversals() {
    for (const Index size :
         {tuning::short_row, tuning::vector_cells, tuning::joined_row, tuning::spread_cells,
          tuning::tile_cells, tuning::library_copy_cells, tuning::block_cells}) {
      for (const Index columns : around(size)) {
        streams(1, columns);
        if (size <= tuning::tile_cells) streams(tuning::joined_rows + 1, columns);
      }
    }
    for (const Index size : {tuning::joined_rows, tuning::transposed_rows}) {
      for (const Index rows : around(size)) streams(rows, 2 * tuning::joined_row + 3);
    }
    for (const Index columns : around(tuning::transposed_block_columns))
      streams(tuning::block_cells / tuning::transposed_block_columns + 3, columns);
    for (const Index rows : around(tuning::parallel_cells / 512)) streams(rows, 512);
    for (const Index columns : around(tuning::reread_cells)) streams(2, columns);
  }

  void around_uncached_writes() {
    constexpr Index columns = 1023;
    constexpr Index most_cached_rows = (tuning::uncached_cells - 1) / columns;
    static_assert(columns > tuning::staged_side && columns % tuning::staged_side != 0);
    for (const Index rows : {most_cached_rows, most_cached_rows + 1}) streams(rows, columns);
    // A scatter of step 2 counts the cells of its source. Rows of odd length start at both halves of a pair.
    add(op::slice_backward, of({most_cached_rows + 1, columns}), Shape{most_cached_rows + 1, 2 * columns + 1},
        Index{1}, Index{0}, 2 * columns, Index{2});
    for (const Index width : {tuning::uncached_row - 1, tuning::uncached_row})
      add(op::add, of({width}), of({tuning::uncached_cells / width + 1, 1}));
    // With fewer rows than a staged tile, a block is several tiles wide. In one call the last block is too.
    for (const Index more : {Index{1}, Index{1} + tuning::staged_side})
      add(op::transpose, of({tuning::uncached_cells / 51 + more, 51}), Index{0}, Index{1});
  }

  void around_sums() {
    for (const Index size : {tuning::short_row, tuning::vector_sums, tuning::interleaved_sums,
                             tuning::transposed_sums, tuning::paired_row, tuning::folded_columns}) {
      for (const Index side : around(size)) {
        sums(17, side);
        sums(side, 33);
      }
    }
    for (const Index rows : around(tuning::folded_rows)) sums(rows, 515);
    for (const Index rows : around(tuning::parallel_cells / 1024)) sums(rows, 1024);
    for (const Index half : {tuning::shared_run - tuning::transposed_sums, tuning::shared_run})
      sums(67, 2 * half);
    for (const Index columns : around(tuning::reread_cells))
      gradients(op::mul_backward, {2, 2, columns / 2}, {2, 1});
  }

  void around_paired_gradients() {
    for (const Operation* operation :
         {&op::add_backward, &op::sub_backward, &op::mul_backward, &op::div_backward}) {
      for (const Index columns : {tuning::paired_row + 3, 2 * tuning::shared_run + 1}) {
        gradients(*operation, {3, 1, 5, columns}, {4, 1, columns});
        gradients(*operation, {columns}, {7, 9, columns});
        gradients(*operation, {1, columns}, {67, columns});
      }
    }
  }

  void around_bias_gradient() {
    for (const Index channels : around(tuning::bias_channels)) {
      for (const Index images : around(tuning::bias_planes / tuning::bias_channels))
        add(op::conv_bias_backward, of({images, channels, 5, 9}), Index{18});
    }
    for (const Index images : around(tuning::bias_planes))
      add(op::conv_bias_backward, of({images, 1, 31, 33}), Index{99});
    for (const Index ranges : around(tuning::bias_ranges))
      add(op::conv_bias_backward, of({2, 3, ranges, 17}), Index{17});
  }

  void around_products() {
    for (const Index cells : around(tuning::folded_product_cells)) products(19, 1, 21, cells);
    for (const Index size :
         {tuning::narrow_product, tuning::product_share, tuning::reused_columns, tuning::far_stride,
          tuning::widened_columns, tuning::most_packed_columns, tuning::streamed_columns}) {
      for (const Index columns : around(size)) products(1, columns < 2000 ? 19 : 3, 35, columns);
    }
    for (const Index size : {tuning::product_tile_rows, tuning::unpacked_rows, 3 * tuning::product_tile_rows,
                             tuning::far_stride}) {
      for (const Index rows : around(size)) products(1, rows, 70, 67);
    }
    for (const Index size :
         {tuning::packed_band, tuning::streamed_depth, tuning::shallow_product, tuning::most_packed_depth}) {
      for (const Index depth : around(size)) {
        products(1, 5, depth, 600);
        products(1, 2 * tuning::shallow_product + 1, depth, size > tuning::streamed_depth ? 65 : 600);
      }
    }
    for (const Index side : around(tuning::least_packed_side)) products(1, 19, side, side);
    for (const Index columns : around(tuning::wide_product)) products(1, 19, 70, columns);
    for (const Index rows : around(2 * tuning::tall_tile_rows))
      products(1, rows, 70, tuning::wide_product + 3);
    for (const Index depth : around(tuning::unpacked_cells / 32)) products(1, 20, depth, 32);
    for (const Index batch : around(tuning::parallel_cells * tuning::products_per_cell / (16 * 16 * 16)))
      products(batch, 16, 16, 16);
    for (const Index rows : around(tuning::widened_rows)) products(1, rows, 9, 19);
  }

  std::vector<Call> calls_;
  Index first_huge_ = UINT64_MAX;
};

}  // namespace kernlaw::impl
