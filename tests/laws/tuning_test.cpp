// The cell laws on both sides of every threshold and tile of impl, on every SIMD target and thread count.
#include "impl/tuning.hpp"

#include <gtest/gtest.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "generators/draw.hpp"
#include "kernlaw/impl.hpp"
#include "laws/property.hpp"

namespace kernlaw {
namespace {

namespace tuning = impl::tuning;

std::array<Index, 3> around(Index size) { return {size - 1, size, size + 1}; }

class Tuning : public testing::Test {
 protected:
  void TearDown() override {
    impl::use_simd_target("");
    impl::set_threads(0);
  }

  /// Full mantissas, which show the order of additions, in a drawn layout.
  Tensor drawn(const Shape& shape, bool written = false) {
    gen::Draw draw(++seed_, gen::Size::large, 0, scope_);
    draw.palette = gen::Palette::ordinary;
    return draw.tensor(shape, written);
  }

  template <class... Arguments>
  void holds(const Operation& operation, Arguments... arguments) {
    const Call call = make_call(operation, std::move(arguments)...);
    Call plain = call;
    for_each_tensor(plain, [](Tensor& tensor, bool) { tensor.layout = {}; });
    holds_everywhere(plain);
    if (plain != call) holds_everywhere(call);
  }

  /// A call of each kind of kernel, on matrices of this shape.
  void streams(Index rows, Index columns) {
    const Shape shape{rows, columns};
    SCOPED_TRACE(show(shape));
    holds(op::sgd_update, drawn(shape, true), drawn(shape), Scalar{word_of(0.1F)});
    holds(op::div, drawn(shape), drawn({columns}));
    holds(op::sub, drawn({rows, 1}), drawn(shape));
    holds(op::transpose, drawn({columns, rows}), Index{0}, Index{1});
    holds(op::cat, drawn({rows, columns / 3}), drawn({rows, columns - columns / 3}), Index{1});
    for (const Index step : {1, 2}) {
      holds(op::slice, drawn({rows, step * columns + 1}), Index{1}, Index{1}, step * columns + 1, step);
      holds(op::slice_backward, drawn({rows, (columns - 2) / step + 1}), shape, Index{1}, Index{1}, columns,
            step);
    }
  }

  void sums(Index rows, Index columns) {
    const Shape shape{rows, columns};
    SCOPED_TRACE(show(shape));
    for (const Index axis : {0, 1}) holds(op::sum_axis, drawn(shape), axis, Index{0});
    gradients(op::mul_backward, shape, {columns});
    gradients(op::div_backward, shape, {rows, 1});
  }

  void gradients(const Operation& operation, const Shape& a, const Shape& b) {
    const Shape shape = impl::arithmetic_shape(a, b).value();
    holds(operation, drawn(shape), drawn(a), drawn(b), drawn(a, true), drawn(b, true));
  }

  void products(Index batch, Index rows, Index depth, Index columns) {
    SCOPED_TRACE(show(Shape{batch, rows, depth, columns}));
    holds(op::bmm, drawn({batch, rows, depth}), drawn({batch, depth, columns}));
    holds(op::bmm_dx, drawn({batch, rows, depth}), drawn({batch, columns, depth}));
    holds(op::bmm_dy, drawn({batch, depth, rows}), drawn({batch, depth, columns}));
  }

  gen::Scope scope_;
  std::vector<int> threads_{1, 2, 8};

 private:
  /// The law judges one answer, and the others must have its bits and keep their guards.
  void holds_everywhere(const Call& call) {
    const Law& law = law_named(std::string(call.operation->name) + "_cells");
    const Verdict verdict = Property(law, subject_->info()).check(probe_, call, freedom::none);
    ASSERT_EQ(verdict.status, Verdict::Status::passed)
        << law.name << ": " << verdict.failure.value_or(Failure{}).message;
    const auto answer = [&] {
      probe_.start_case();
      probe_.rewind(freedom::none);
      return probe_.accepted(call).tensors;
    };
    const std::vector<Tensor> judged = answer();
    for (const std::string& target : impl::simd_targets()) {
      for (const int threads : threads_) {
        impl::use_simd_target(target);
        impl::set_threads(threads);
        ASSERT_TRUE(answer() == judged) << law.name << " on " << target << " with " << threads << " threads";
      }
    }
  }

  std::uint64_t seed_ = 0;
  std::unique_ptr<Subject> subject_ = impl::subject();
  Probe probe_{*subject_};
};

TEST_F(Tuning, Traversals) {
  for (const Index size : {tuning::short_row, tuning::vector_cells, tuning::joined_row, tuning::spread_cells,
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

TEST_F(Tuning, WritingPastTheCaches) {
  scope_.limits.layouts = 0;
  threads_ = {2};
  constexpr Index columns = 1023;
  constexpr Index most_cached_rows = (tuning::uncached_cells - 1) / columns;
  static_assert(columns > tuning::staged_side && columns % tuning::staged_side != 0);
  for (const Index rows : {most_cached_rows, most_cached_rows + 1}) streams(rows, columns);
  // A scatter of step 2 counts the cells of its source. Rows of odd length start at both halves of a pair.

  holds(op::slice_backward, drawn({most_cached_rows + 1, columns}),
        Shape{most_cached_rows + 1, 2 * columns + 1}, Index{1}, Index{0}, 2 * columns, Index{2});
  for (const Index width : {tuning::uncached_row - 1, tuning::uncached_row})
    holds(op::add, drawn({tuning::uncached_cells / width + 1, 1}), drawn({width}));
}

TEST_F(Tuning, Sums) {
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

TEST_F(Tuning, BothGradientsInOnePass) {
  for (const Operation* operation :
       {&op::add_backward, &op::sub_backward, &op::mul_backward, &op::div_backward}) {
    for (const Index columns : {tuning::paired_row + 3, 2 * tuning::shared_run + 1}) {
      gradients(*operation, {3, 1, 5, columns}, {4, 1, columns});
      gradients(*operation, {columns}, {7, 9, columns});
    }
  }
}

TEST_F(Tuning, BiasGradient) {
  for (const Index channels : around(tuning::bias_channels)) {
    for (const Index images : around(tuning::bias_planes / tuning::bias_channels))
      holds(op::conv_bias_backward, drawn({images, channels, 5, 9}), Index{18});
  }
  for (const Index images : around(tuning::bias_planes))
    holds(op::conv_bias_backward, drawn({images, 1, 31, 33}), Index{99});
  for (const Index ranges : around(tuning::bias_ranges))
    holds(op::conv_bias_backward, drawn({2, 3, ranges, 17}), Index{17});
}

TEST_F(Tuning, Products) {
  for (const Index cells : around(tuning::folded_product_cells)) products(19, 1, 21, cells);
  for (const Index size : {tuning::narrow_product, tuning::product_share, tuning::reused_columns,
                           tuning::far_stride, tuning::packed_columns, tuning::streamed_columns}) {
    for (const Index columns : around(size)) products(1, columns < 1000 ? 19 : 3, 35, columns);
  }
  for (const Index size : {tuning::product_tile_rows, tuning::unpacked_rows, 3 * tuning::product_tile_rows,
                           tuning::far_stride}) {
    for (const Index rows : around(size)) products(1, rows, 70, 67);
  }
  for (const Index size :
       {tuning::packed_band, tuning::streamed_depth, tuning::shallow_product, tuning::packed_depth}) {
    for (const Index depth : around(size)) {
      products(1, 5, depth, 600);
      products(1, 2 * tuning::shallow_product + 1, depth, size > tuning::streamed_depth ? 65 : 600);
    }
  }
  for (const Index depth : around(tuning::unpacked_cells / 32)) products(1, 20, depth, 32);
  for (const Index batch : around(tuning::parallel_cells * tuning::products_per_cell / (16 * 16 * 16)))
    products(batch, 16, 16, 16);
}

}  // namespace
}  // namespace kernlaw
