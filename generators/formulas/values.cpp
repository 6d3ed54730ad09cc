#include "generators/formulas/values.hpp"

#include <cmath>

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "formulas/reference.hpp"
#include "generators/formulas/opening.hpp"
#include "generators/formulas/quantiser_rows.hpp"
#include "generators/formulas/rows.hpp"
#include "generators/formulas/structures.hpp"

namespace kernlaw::gen {
namespace {

/// The values of a type that lie in a domain.
class Bounds {
 public:
  Bounds(const ValueDomain& domain, Element dtype)
      : element_(dtype), least_(inward(domain.least, 1)), most_(inward(domain.most, -1)) {}

  /// A value outside is turned round or folded in, so that the ends do not take them all.
  void confine(std::span<float> cells) const {
    const float width = most_ - least_;
    for (float& cell : cells) {
      if (cell >= least_ && cell <= most_) continue;
      const bool is_folded =
          std::isfinite(width) && width > 0 && std::abs(cell) < 0x1p12F * width && width < 0x1p12F;
      const float size = std::abs(cell) / width;
      if (-cell >= least_ && -cell <= most_) {
        cell = -cell;
      } else if (is_folded) {
        cell = most_ - width * (size - std::floor(size));
      } else if (!std::isfinite(width) || width >= 0x1p12F) {
        cell = cell < least_ && least_ > 0 ? least_ + std::abs(cell)
               : cell > most_ && most_ < 0 ? most_ - std::abs(cell)
                                           : cell;
      }
      cell = std::max(least_, std::min(cell, most_));
    }
    cut_to(std::span(reinterpret_cast<Word*>(cells.data()), cells.size()), element_);
  }

  /// A size between half the largest and the largest.
  float near_top(double fraction) const {
    return static_cast<float>(std::max(-least_, most_) * (1 + fraction) / 2);
  }

 private:
  /// The type's nearest value in that direction.
  float inward(float end, int direction) const {
    const DType& format = dtype_of(element_);
    end = std::clamp(end, limits_of(element_).first, limits_of(element_).second);
    const Word cut = cut_to(word_of(end), element_);
    const bool fell_outside = direction > 0 ? float_of(cut) < end : float_of(cut) > end;
    if (!fell_outside || magnitude(cut) == format.largest) return float_of(cut);
    return float_of(word_from_bits(bits_from_word(cut, element_) + 1, element_));
  }

  const Element element_;
  const float least_;
  const float most_;
};

/// Brings normal cells to the scale of a reference's example, or draws them again as the example's lie.
void follow_example(Draw& draw, const formulas::CellHints& hints, bool is_like_example,
                    std::span<float> cells) {
  if (hints.scale == 1 && !is_like_example) return;
  for (float& cell : cells) {
    if (!is_like_example) {
      cell *= hints.scale;
      continue;
    }
    const Index step = draw.below(hints.quantiles.size() - 1);
    cell = std::lerp(hints.quantiles[step], hints.quantiles[step + 1], draw_fraction(draw));
  }
}

void keep_from_zero(const formulas::CellHints& hints, std::span<float> cells) {
  if (hints.least == 0) return;
  for (float& cell : cells)
    cell = cell != 0 && std::abs(cell) < hints.least ? std::copysign(hints.least, cell) : cell;
}

class ValueDrawer {
 public:
  ValueDrawer(Draw& draw, const Landmarks& landmarks, const formulas::Sizes& sizes, Call& call, Inputs inputs)
      : draw_(draw),
        landmarks_(landmarks),
        sizes_(sizes),
        call_(call),
        program_(formulas::program_of(*call.operation)),
        numbers_(landmarks.numbers),
        scene_(draw.opening ? std::optional(scene_at(*draw.opening)) : std::nullopt),
        is_exact_(!scene_ && (draw.palette == Palette::exact || draw.palette == Palette::integers)),
        is_ordinary_(inputs == Inputs::ordinary),
        is_masked_(scene_ ? scene_->twist == Scene::Twist::masked : draw.one_in(3)) {}

  void run() {
    std::vector<std::size_t> tensors;
    for (std::size_t i = 0; i < call_.arguments.size(); ++i) {
      const Operand& parameter = program_.parameters[i];
      if (parameter.kind == Kind::scalar) draw_scalar(i);
      if (parameter.holds_integers()) draw_integers(draw_, sizes_, call_, i, is_masked_, is_ordinary_);
      if (parameter.is_tensor() && !parameter.holds_integers()) tensors.push_back(i);
    }
    if (scene_) {
      draw_scene(tensors);
    } else {
      draw_tensors(tensors);
    }
    if (!is_ordinary_ && landmarks_.quantises && !tensors.empty() && draw_.one_in(3))
      aim_at_quantiser(tensors[0]);
    if (!is_ordinary_) enlarge_dead_cells(draw_, sizes_, call_);
    for (const std::size_t i : tensors) settle(std::get<Tensor>(call_.arguments[i]));
    tie_views(call_);
  }

 private:
  static constexpr Index stray_nan_odds = 16;
  static constexpr Index large_scores_odds = 12;

  void draw_scene(const std::vector<std::size_t>& tensors) {
    // A gradient's first tensor is mostly dy, so the scenes go to every tensor of that rank.
    const auto rank_of = [&](std::size_t i) { return program_.axes_of[i].size(); };
    const bool is_deep = landmarks_.sums_in_a_row > 2;
    for (const std::size_t i : tensors) {
      const bool is_odd =
          scene_->is_everywhere || (rank_of(i) >= rank_of(tensors[0]) && (!is_deep || i == tensors[0]));
      draw_cells(i, is_odd ? scene_->rows : RowKind::normal, is_odd);
    }
    if (scene_->twist == Scene::Twist::large_scores) enlarge_scores(tensors);
    if (scene_->twist == Scene::Twist::stray_nan) put_stray_nan(tensors);
  }

  void draw_tensors(const std::vector<std::size_t>& tensors) {
    // The first tensor is the one that most kernels work hardest on.
    const std::size_t odd_one =
        tensors.empty() ? 0 : tensors[draw_.one_in(4) ? 0 : draw_.below(tensors.size())];
    const bool all_are_odd = draw_.one_in(5);
    // With constant rows in most tensors, a deep gradient such as attention's cancels to 0 and shows nothing.
    const bool is_deep = !is_ordinary_ && landmarks_.sums_in_a_row > 2;
    const RowKind of_the_rest = draw_.pick({RowKind::normal, RowKind::normal, RowKind::normal,
                                            RowKind::integers, is_deep ? RowKind::normal : RowKind::ones});
    // The permitted errors of sums in a row multiply up, unless most of those sums have one live term.
    // A short run's few large cases have most of its cells, so none of those is left to chance.
    const bool is_large = draw_.size >= Size::large;
    const bool is_thinned =
        is_deep && ((is_large && draw_.target == nullptr) || !draw_.one_in(is_large ? 4 : 2));
    for (const std::size_t i : tensors) {
      if (is_thinned && !draw_.one_in(3)) {
        draw_cells(i, RowKind::unit_peak, false);
      } else if (is_exact_ || draw_.palette == Palette::ordinary || (is_thinned && is_large)) {
        draw_cells(i, is_exact_ ? RowKind::integers : RowKind::normal, i == odd_one);
      } else if (draw_.palette == Palette::sparse) {
        draw_cells(i, i == odd_one ? RowKind::peak : RowKind::normal, i == odd_one);
      } else {
        draw_cells(i, i == odd_one || all_are_odd ? unusual_row_kind(draw_) : of_the_rest, i == odd_one);
      }
    }
    if (draw_.size < Size::large && !is_exact_ && draw_.palette != Palette::ordinary &&
        draw_.one_in(large_scores_odds))
      enlarge_scores(tensors);
    // One NaN can blind a whole case, and the large cases are few.
    if (!is_large && !is_ordinary_ && draw_.one_in(stray_nan_odds)) put_stray_nan(tensors);
  }

  void aim_at_quantiser(std::size_t i) {
    auto& tensor = std::get<Tensor>(call_.arguments[i]);
    const std::span cells(reinterpret_cast<float*>(tensor.cells.data()), tensor.cells.size());
    const Index length = tensor.shape.empty() ? 1 : tensor.shape[tensor.shape.size() - 1];
    fill_quantiser_rows(draw_, {.element = tensor.element, .landmarks = numbers_}, length, cells);
    Bounds(*program_.parameters[i].domain, tensor.element).confine(cells);
  }

  /// In float16 a score is huge only if all its factors are, which rows drawn apart seldom give.
  void enlarge_scores(std::vector<std::size_t> tensors) {
    std::erase_if(tensors, [&](std::size_t i) { return !landmarks_.is_scored[i]; });
    for (const std::size_t i : tensors) {
      auto& tensor = std::get<Tensor>(call_.arguments[i]);
      const Bounds bounds(*program_.parameters[i].domain, tensor.element);
      const std::span cells(reinterpret_cast<float*>(tensor.cells.data()), tensor.cells.size());
      for (float& cell : cells) {
        if (std::isfinite(cell)) cell = std::copysign(bounds.near_top(draw_fraction(draw_)), cell);
      }
      bounds.confine(cells);
    }
  }

  void put_stray_nan(std::vector<std::size_t> tensors) {
    std::erase_if(tensors, [&](std::size_t i) { return !takes_stray_nan(program_.parameters[i]); });
    if (tensors.empty()) return;
    std::vector<Word>& cells = std::get<Tensor>(call_.arguments[tensors[draw_.below(tensors.size())]]).cells;
    cells[telling_place(draw_, cells.size())] = quiet_nan;
  }

  float everyday_number() {
    if (is_exact_) return draw_.pick({1.0F, 1.0F, 0.5F, 0.25F, 0.125F, 2.0F, -1.0F});
    return draw_.pick({0.0F,   1.0F,  1.0F,  0.5F,  0.125F, 0.088388346F, 0.1F,  0.01F,
                       1e-3F,  3e-4F, 1e-5F, 1e-6F, 1e-8F,  0.9F,         0.95F, 0.99F,
                       0.999F, 2.0F,  10.0F, 30.0F, 50.0F,  10000.0F,     -1.0F});
  }

  float scalar_in(const ValueDomain& domain) {
    // An eps shows only beside cells that are as small.
    if (scene_ && scene_->twist == Scene::Twist::large_scalars && domain.most <= 1) return domain.most;
    if (!is_exact_ && !is_ordinary_ && draw_.one_in(5)) return draw_.one_in(2) ? domain.least : domain.most;
    for (int tries = is_exact_ || draw_.one_in(2) ? 12 : 0; tries > 0; --tries) {
      if (const float number = everyday_number(); domain.holds(word_of(number))) return number;
    }
    const double fraction = draw_fraction(draw_);
    // Evenly by magnitude where the range spans several, or is all but unbounded.
    const double reach = std::max(-domain.least, domain.most);
    double value = domain.least + (double{domain.most} - domain.least) * fraction;
    if (domain.least > 0) value = domain.least * std::pow(double{domain.most} / domain.least, fraction);
    if (reach > 0x1p100)
      value = std::exp2(16 * fraction - 8) * (domain.least < 0 && draw_.one_in(2) ? -1 : 1) +
              std::clamp(0.0F, domain.least, domain.most);
    // A cell can equal one with few bits, in any type.
    const Word word = word_of(static_cast<float>(value));
    return std::clamp(float_of(draw_.one_in(3) ? cut_to(word, Element::bfloat16) : word), domain.least,
                      domain.most);
  }

  void draw_scalar(std::size_t i) {
    const Operand& parameter = program_.parameters[i];
    Scalar scalar{word_of(scalar_in(*parameter.domain))};
    // A masked cell is often read only where some scalar has its special value, as with gemm's beta.
    const std::vector<float>& compared = landmarks_.compared_with[i];
    if (!compared.empty() && (is_masked_ ? !draw_.one_in(8) : draw_.one_in(8))) {
      const Word special = word_of(compared[draw_.below(compared.size())]);
      if (parameter.domain->holds(special)) scalar.word = special;
    }
    scalar = fixed_value<Scalar>(draw_.scope.limits, parameter.name).value_or(scalar);
    call_.arguments[i] = scalar;
    if (is_finite(scalar.word)) numbers_.push_back(std::abs(float_of(scalar.word)));
  }

  /// Mostly one that the formula reduces.
  std::size_t row_axis(std::size_t i) {
    const std::vector<std::size_t>& axes = program_.axes_of[i];
    std::vector<std::size_t> choices{axes.size() - 1};
    if (scene_) {
      const auto worth = [&](std::size_t axis) {
        return std::pair(bool{landmarks_.is_reduced[axis]}, sizes_.extents[axis]);
      };
      return std::ranges::max_element(axes, {}, worth) - axes.begin();
    }
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (landmarks_.is_reduced[axes[axis]]) choices.insert(choices.end(), 3, axis);
    }
    return choices[draw_.below(choices.size())];
  }

  RowStyle style_of(RowKind kind, Element dtype, bool is_odd_one) {
    const auto terms = static_cast<double>(formulas::longest_reduction(program_, sizes_));
    const auto exact_most = static_cast<Index>(std::sqrt(0x1p24 / (terms + 1)));
    // With no sum to keep exact, a tensor of nothing but ones would try a function at one point.
    const Index wanted = terms == 0 ? 8 : draw_.pick<Index>({1, 2, 2, 3, 8});
    const Index most = std::clamp<Index>(exact_most, 1, wanted);
    const bool is_scaled = draw_.palette == Palette::exact && is_odd_one;
    return {kind, dtype, most, is_scaled ? std::ldexp(1.0F, draw_.exact_scale / 2) : 1, numbers_};
  }

  /// Scores grow with their terms, and exp makes their permitted error relative. So as in a real model, most
  /// long ones are scaled down, by between the root of their number and all of it.
  float tempering(std::size_t i) {
    const Index terms = cell_count(sizes_.shape_of(landmarks_.scored_over[i]));
    if (terms < 8 || draw_.one_in(terms < 256 ? 3 : 8)) return 1;
    const Index bits = std::bit_width(terms);
    return std::ldexp(1.0F, -static_cast<int>(draw_.between(bits / 2, bits)));
  }

  /// The size classes ask for every value of the run's type. An 8-bit type's fit in an everyday case too.
  bool takes_every_value(const Tensor& tensor) {
    if (draw_.palette >= Palette::every_value) return is_enumerable(tensor.element);
    return draw_.size == Size::medium && draw_.target == nullptr && dtype_of(tensor.element).bits <= 8 &&
           tensor.cells.size() >= 256 && draw_.one_in(8);
  }

  void draw_cells(std::size_t i, RowKind kind, bool is_odd_one) {
    auto& tensor = std::get<Tensor>(call_.arguments[i]);
    const ValueDomain& domain = *program_.parameters[i].domain;
    const Bounds bounds(domain, tensor.element);
    tensor.cells.resize(cell_count(tensor.shape));
    const std::span cells(reinterpret_cast<float*>(tensor.cells.data()), tensor.cells.size());
    static const formulas::CellHints no_hints;
    const formulas::CellHints& hints = program_.reference ? program_.reference->cells[i] : no_hints;
    const bool is_like_example = hints.quantiles.size() > 1 && draw_.one_in(2) && kind == RowKind::normal;
    if (is_odd_one && !is_ordinary_ && takes_every_value(tensor)) {
      for (Index cell = 0; cell < cells.size(); ++cell) {
        const Word word = word_from_bits(cell, tensor.element);
        tensor.cells[cell] = is_finite(word) ? word : 0;
      }
      keep_from_zero(hints, cells);
      return bounds.confine(cells);
    }
    RowStyle style = style_of(kind, tensor.element, is_odd_one);
    const bool is_masked = is_masked_ && (!is_ordinary_ || program_.reference) && domain.besides;
    const bool has_rows = !tensor.shape.empty() && (kind > RowKind::ones || is_masked);
    const std::size_t axis = has_rows ? row_axis(i) : 0;
    const Index stride = has_rows ? contiguous(cells.data(), tensor.shape).strides[axis] : 1;
    std::vector<float> row(has_rows ? tensor.shape[axis] : 0);
    const bool rows_differ = kind > RowKind::unit_peak && !scene_ && draw_.one_in(4);
    const float factor = tempering(i);
    for (Index number = 0; number < (has_rows ? cells.size() / row.size() : 1); ++number) {
      if (rows_differ) style.kind = unusual_row_kind(draw_);
      const std::span<float> filled = has_rows ? row : cells;
      fill_row(draw_, style, filled);
      if (style.kind == RowKind::normal || style.kind == RowKind::spike)
        follow_example(draw_, hints, is_like_example, filled);
      keep_from_zero(hints, filled);
      if (factor != 1) {
        for (float& cell : filled) cell *= factor;
      }
      bounds.confine(filled);
      if (is_masked) mask_row(draw_, cut_to(*domain.besides, tensor.element), filled);
      const Index first = number / stride * stride * row.size() + number % stride;
      for (Index cell = 0; cell < row.size(); ++cell) cells[first + cell * stride] = row[cell];
    }
  }

  Draw& draw_;
  const Landmarks& landmarks_;
  const formulas::Sizes& sizes_;
  Call& call_;
  const formulas::Program& program_;
  /// The formula's landmarks, and the case's scalars.
  std::vector<float> numbers_;
  const std::optional<Scene> scene_;
  const bool is_exact_;
  const bool is_ordinary_;
  const bool is_masked_;
};

}  // namespace

void draw_values(Draw& draw, const Landmarks& landmarks, const formulas::Sizes& sizes, Call& call,
                 Inputs inputs) {
  if (inputs == Inputs::ordinary) draw.palette = Palette::ordinary;
  ValueDrawer(draw, landmarks, sizes, call, inputs).run();
}

}  // namespace kernlaw::gen
