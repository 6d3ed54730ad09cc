// Moving a block between a 16-bit type and float32, compiled once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/convert_simd.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/half-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {
namespace {

/// Any strides.
template <class To, class From>
void convert_cells(Block block, Panel<To> out, Panel<const From> source) {
  const hn::CappedTag<float, 1> single;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; ++column)
      store_floats(load_floats(single, source.at(row, column)), single, out.at(row, column));
  }
}

/// Both have contiguous rows. A row's last vector overlaps the one before it, so there must be room for one.
template <class D, class To, class From>
HWY_INLINE void convert_vectors(D d, Block block, Panel<To> out, Panel<const From> source) {
  const int64_t last = block.columns - lanes(d);
  for (int64_t row = 0; row < block.rows; ++row) {
    To* to = out.at(row, 0);
    const From* from = source.at(row, 0);
    for (int64_t i = 0; i < last; i += lanes(d)) store_floats(load_floats(d, from + i), d, to + i);
    store_floats(load_floats(d, from + last), d, to + last);
  }
}

template <class To, class From>
void convert_typed(Block block, const AnyOutPanel& any_out, const AnyInPanel& any_source) {
  const hn::ScalableTag<float> wide;
  const hn::CappedTag<float, 4> narrow;
  const auto out = any_out.as<To>();
  const auto source = any_source.as<From>();
  if (out.column_stride == 1 && source.column_stride == 1) {
    if (block.columns >= lanes(wide)) return convert_vectors(wide, block, out, source);
    if (block.columns >= lanes(narrow)) return convert_vectors(narrow, block, out, source);
  }
  convert_cells(block, out, source);
}

void convert_directly(Block block, const AnyOutPanel& out, const AnyInPanel& source) {
  if (source.data.element == Element::bfloat16) return convert_typed<float, BFloat16>(block, out, source);
  if (source.data.element == Element::float16) return convert_typed<float, Float16>(block, out, source);
  if (out.data.element == Element::bfloat16) return convert_typed<BFloat16, float>(block, out, source);
  convert_typed<Float16, float>(block, out, source);
}

/// The 16-bit cells pass through contiguous rows on the stack, since copy_block knows the awkward layouts.
void convert_tile(Block tile, const AnyOutPanel& out, const AnyInPanel& source) {
  HWY_ALIGN HalfBits room[tuning::tile_cells];
  const Panel<HalfBits> staged{room, tile.columns, 1};
  if (source.data.is_16_bit()) {
    copy_block(tile, staged, source.as<HalfBits>());
    convert_directly(tile, out, {{room, source.data.element}, tile.columns, 1});
  } else {
    convert_directly(tile, {{room, out.data.element}, tile.columns, 1}, source);
    copy_block(tile, out.as<HalfBits>(), staged.read_only());
  }
}

HWY_NOINLINE void change_type(Block block, const AnyOutPanel& out, const AnyInPanel& source) {
  if (block.columns < tuning::short_row && block.rows > block.columns)
    return change_type({block.columns, block.rows}, out.transposed(), source.transposed());
  const int64_t half_stride = out.data.is_16_bit() ? out.column_stride : source.column_stride;
  if (half_stride == 1 || block.rows * block.columns < tuning::vector_cells)
    return convert_directly(block, out, source);
  const auto [height, width] = tile_of(block);
  for (int64_t row = 0; row < block.rows; row += height) {
    for (int64_t column = 0; column < block.columns; column += width) {
      convert_tile({std::min(height, block.rows - row), std::min(width, block.columns - column)},
                   out.from(row, column), source.from(row, column));
    }
  }
}

}  // namespace

void convert_block(Block block, const AnyOutPanel& out, const AnyInPanel& source) {
  if (out.data.element != source.data.element) return change_type(block, out, source);
  if (out.data.is_16_bit()) return copy_block(block, out.as<HalfBits>(), source.as<HalfBits>());
  copy_block(block, out.as<float>(), source.as<float>());
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
