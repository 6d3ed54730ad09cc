#include "generators/draw/traits.hpp"

#include "core/layout.hpp"
#include "core/repeats.hpp"
#include "core/word.hpp"

namespace kernlaw::gen {
namespace {

/// Without branches, so that a loop over cells is vectorised.
[[gnu::always_inline]] inline Traits traits_of(Word word, const DType& format) {
  const auto given = [](bool holds, Traits traits) { return traits & -static_cast<Traits>(holds); };
  const auto size = static_cast<std::int32_t>(magnitude(word));
  constexpr auto nan = static_cast<std::int32_t>(quiet_nan);
  return given(size >= nan, trait::quiet_nan) |
         given(magnitude(word) - (infinity + 1) < quiet_nan - (infinity + 1), trait::signalling_nan) |
         given(is_infinite(word), trait::infinite) | given(word == sign_bit, trait::negative_zero) |
         given(magnitude(word) - 1 < format.least_normal - 1, trait::subnormal) |
         given(magnitude(word) == format.largest, trait::largest);
}

Traits traits_of(const std::vector<Word>& cells, Element dtype) {
  const DType format = dtype_of(dtype);
  // Nearly every word is +0, or normal and not the largest, and a cheap pass tells.
  Word odd = 0;
  for (const Word word : cells)
    odd |= magnitude(word) - format.least_normal < format.largest - format.least_normal ? 0 : word;
  Traits traits = 0;
  if (odd == 0) return traits;
  for (const Word word : cells) traits |= traits_of(word, format);
  return traits;
}

Traits traits_of(const Shape& shape) {
  const Index cells = cell_count(shape);
  if (shape.empty()) return trait::rank_zero;
  const Index longest = *std::ranges::max_element(shape);
  constexpr Index wide = Index{1} << 16;
  Traits traits = shape.size() >= 4 ? trait::high_rank : 0;
  if (cells == 0) return traits | trait::empty | (longest >= wide ? trait::huge_empty : 0);
  if (cells > 64) traits |= trait::past_tile;
  if (cells > wide) traits |= trait::parallel;
  if (cells > Index{1} << 24) traits |= trait::past_2_24;
  return traits | (longest > wide ? trait::long_axis : 0);
}

Traits traits_of_bits(std::size_t bits) {
  return (bits > 31 ? trait::past_31_bits : 0) | (bits > 64 ? trait::past_64_bits : 0);
}

bool has_far_pitch(const Layout& layout) {
  return has_pitch(layout) && std::ranges::any_of(layout.axes, [](const AxisLayout& along) {
           return along.pitch_log2 >= far_log2;
         });
}

Traits traits_of_steps(const Tensor& tensor) {
  if (has_far_pitch(tensor.layout)) return trait::far_stride;
  return tensor.shape.size() >= 2 && has_unit_stride(tensor.layout, tensor.shape.size()) ? trait::padded : 0;
}

Traits traits_of_arrangement(const Call& call) {
  const Arrangement& arrangement = call.arrangement;
  Traits traits = result_traits(call) != 0 ? trait::strided_result : 0;
  if (std::ranges::any_of(arrangement.results, has_far_pitch)) traits |= trait::far_stride;
  if (arrangement.reuse) traits |= trait::reused_input;
  if (arrangement.repeats.empty()) return traits;
  const Call whole = whole_outline(call);
  for_each_tensor(whole, [&](const Tensor& tensor, bool) { traits |= traits_of(tensor.shape); });
  return traits;
}

}  // namespace

Traits layouts_ruled_out(const Limits& limits, Element dtype) {
  const bool is_aligned = alignment_in_cells(limits, dtype) > 1;
  const unsigned lacking = is_aligned ? any_layout : any_layout & ~limits.layouts;
  Traits traits = lacking << trait::first_layout_bit;
  if ((lacking & (aliased_layout | permuted_layout)) != 0) traits |= trait::transposed_view;
  if ((lacking & (aliased_layout | offset_layout)) != 0) traits |= trait::shifted_view;
  // A result may have too few axes to be permuted.
  if (row_alignment(limits, limits.layouts, dtype) > 1) traits |= trait::contiguous;
  const unsigned for_any_result = offset_layout | stepped_layout | (is_aligned ? 0U : reversed_layout);
  if ((limits.out_layouts & for_any_result) == 0) traits |= trait::strided_result;
  return traits;
}

Traits layouts_that_show(const Call& call) {
  unsigned layouts = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    const Strides strides = placement(tensor).strides;
    const Strides usual = contiguous(tensor.cells.data(), tensor.shape).strides;
    bool differs = false;
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
      differs = differs || (tensor.shape[axis] > 1 && strides[axis] != usual[axis]);
    layouts |= layout_traits(tensor) & (differs ? any_layout : offset_layout | aliased_layout);
  });
  return layouts << trait::first_layout_bit;
}

Traits traits_of(const Call& call) {
  Traits traits = 0;
  unsigned layouts = 0;
  bool has_tensors = false;
  bool has_words = false;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    has_tensors = true;
    has_words = has_words || !tensor.cells.empty();
    const Layout& layout = tensor.layout;
    const unsigned own = layout_traits(tensor);
    layouts |= own & (layout.same_as_previous ? any_layout : ~aliased_layout);
    if ((own & stepped_layout) != 0) traits |= traits_of_steps(tensor);
    if (layout.overlap != Overlap::none)
      traits |= layout.overlap == Overlap::transposed ? trait::transposed_view : trait::shifted_view;
    traits |= traits_of(tensor.shape);
    if (is_float(tensor.element)) traits |= traits_of(tensor.cells, tensor.element);
  });
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Value& value = call.arguments[i];
    if (const auto* scalar = std::get_if<Scalar>(&value)) {
      has_words = true;
      traits |= traits_of(scalar->word, dtype_of(Element::float32));
    } else if (const auto* index = std::get_if<Index>(&value)) {
      traits |= traits_of_bits(std::bit_width(*index));
    } else if (const auto* natural = std::get_if<Natural>(&value)) {
      traits |= traits_of_bits(mpz_sizeinbase(natural->get_mpz_t(), 2));
    } else if (const auto* ids = std::get_if<Ids>(&value)) {
      for (const Index id : *ids) traits |= traits_of_bits(std::bit_width(id));
    } else if (call.operation->parameters[i].kind == Kind::shape) {
      traits |= traits_of(std::get<Shape>(value));
    }
  }
  traits |= traits_of_arrangement(call);
  if (has_words && (traits & (trait::infinite | trait::quiet_nan | trait::signalling_nan)) == 0) {
    traits |= trait::all_finite;
  }
  return traits | (has_tensors && layouts == 0 ? trait::contiguous : layouts << trait::first_layout_bit);
}

}  // namespace kernlaw::gen
