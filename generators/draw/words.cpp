#include "core/layout.hpp"
#include "core/word.hpp"
#include "generators/draw/draw.hpp"
#include "generators/draw/edge_words.hpp"

namespace kernlaw::gen {
namespace {

constexpr Word fraction_mask = 0x007fffff;

Word float32_payload(Draw& draw) {
  const auto payload = static_cast<Word>(draw.below(0xffff));
  return payload << (draw.one_in(2) ? 0 : 4);
}

/// Words whose sums and products fall between a narrow float's largest value and the next power of two, where
/// only the last rounding overflows. In bfloat16 that is a 256th of one binade.
Word word_near_overflow(Draw& draw, const DType& format) {
  const Word step = format.word_step();
  const Word half_ulp = half_ulp_of_largest(format);
  return draw.pick<Word>({format.largest, format.largest, format.largest - step, half_ulp, half_ulp - step,
                          half_ulp + step, one, one + step, 0});
}

}  // namespace

Draw::Draw(std::uint64_t seed, Size size, Index turn, const Scope& scope)
    : size(size), turn(turn), scope(scope), state_(seed) {
  using enum Palette;
  if (size >= Size::large) {
    // Integers show a lost or doubled term however long the sum, and sparse words show lost precision.
    constexpr std::array turns{integers, ordinary, integers, sparse, integers, sprinkled, integers};
    palette = turns[turn % turns.size()];
  } else {
    choose_palette();
  }
  plain_layouts_ = size >= Size::large ? one_in(2) : one_in(3);
  for (Word& word : recent_) word = word_between(-4, 4);
}

void Draw::choose_palette() {
  using enum Palette;
  palette = pick({ordinary, ordinary, ordinary, integers, integers, sparse, sprinkled, sprinkled,
                  any_exponent, edges, edges, finite_edges, tiny, vast, ties, cancelling, zeros});
}

void Draw::open_with(Index place) {
  using enum Palette;
  constexpr std::array turns{edges,        ordinary,   zeros,     tiny,         vast,    ties,
                             finite_edges, cancelling, sprinkled, any_exponent, integers};
  opening = place;
  palette = turns[place % turns.size()];
}

inline Word Draw::word_between(int low_exponent, int high_exponent) {
  const std::uint64_t random = bits();
  const auto exponent =
      static_cast<Word>(127 + low_exponent + ((random >> 32) * (high_exponent - low_exponent + 1) >> 32));
  return (static_cast<Word>(random) & (sign_bit | fraction_mask)) | exponent << 23;
}

Word Draw::edge_word(Element dtype) {
  const DType& format = dtype_of(dtype);
  const Word sign = one_in(2) ? sign_bit : 0;
  const Word step = format.word_step();
  const Word payload = is_narrow_float(dtype)
                           ? step * static_cast<Word>(below((1U << (format.fraction_bits - 1)) - 1))
                           : float32_payload(*this);
  switch (below(12)) {
    case 0:
    case 1:
      return sign | infinity;
    case 2:
      return sign | quiet_nan | (one_in(2) ? payload : 0);
    case 3:
      return sign | infinity | (one_in(2) ? payload + step : step);
    case 4:
      return word_between(lowest_exponent(format), format.min_exponent() - 1);
    case 5:
      return sign;
    default:
      return sign | finite_edge_words(dtype)[below(EdgeWords{}.size())];
  }
}

[[gnu::always_inline]] inline Word Draw::word_from(Palette from) {
  const auto sign = [&] { return static_cast<Word>(bits()) & sign_bit; };
  const DType& format = dtype_of(scope.element);
  const int lowest = lowest_exponent(format);
  const int highest = format.max_exponent();
  switch (from) {
    case Palette::ordinary:
      return word_between(-4, 4);
    case Palette::integers: {
      // A long sum stays below 2^24 only if its terms are very small. None is 0, so each one counts.
      const std::uint64_t random = bits();
      const auto value = static_cast<int>(size >= Size::large ? 1 + (random >> 32 & 1U) : (random >> 32) % 9);
      const Word sign_unless_zero = static_cast<Word>(random) & sign_bit & -static_cast<Word>(value != 0);
      return word_of(static_cast<float>(value)) | sign_unless_zero;
    }
    case Palette::sparse:
      return one_in(rarity_) ? word_between(-2, 2) : 0;
    case Palette::sprinkled:
      return one_in(rarity_) ? edge_word(scope.element) : word_between(-4, 4);
    case Palette::any_exponent:
    case Palette::every_value:
    case Palette::every_value_inverted:
      return word_between(lowest, highest);
    case Palette::edges:
      return one_in(4) ? word_between(lowest, highest) : edge_word(scope.element);
    case Palette::finite_edges:
      return one_in(4) ? word_between(-2, 2)
                       : sign() | finite_edge_words(scope.element)[below(EdgeWords{}.size())];
    case Palette::tiny:
      if (one_in(4)) return word_between(-2, 2);
      if (one_in(3)) return word_between(format.least_exponent() / 2 - 2, format.min_exponent() / 2 + 3);
      return word_between(lowest, format.min_exponent() + 2);
    case Palette::vast:
      if (is_narrow_float(scope.element) && (recent_[0] & 1U) != 0)
        return sign() | word_near_overflow(*this, format);
      if (one_in(4)) return word_between(-2, 2);
      return one_in(2) ? word_between(highest / 2 - 3, highest / 2 + 5) : word_between(highest - 3, highest);
    case Palette::ties: {
      const int p = format.precision();
      const Word last = format.word_step();
      const Word middle = last << (format.fraction_bits / 2);
      const auto exponent =
          static_cast<Word>(127 + pick({0, 0, 0, 1, -1, -p / 2, 1 - p, -p, -1 - p, p - 1, p}));
      return sign() | exponent << 23 |
             pick<Word>({0, 0, last, 3 * last, middle, 3 * middle, 2 * middle, 1U << 22, fraction_mask});
    }
    case Palette::cancelling: {
      Word& earlier = recent_[below(recent_.size())];
      if (one_in(8)) earlier = word_between(-12, 12);
      return (earlier ^ sign()) + pick<Word>({0, 0, 0, format.word_step()});
    }
    case Palette::zeros:
      if (one_in(4 * rarity_)) return word_between(-2, 2);
      return (recent_[0] & 1U) != 0 ? sign_bit : sign();
    case Palette::exact:
      return (word_of(static_cast<float>(between(1, exact_most))) +
              static_cast<Word>(exact_scale * (1 << 23))) |
             sign();
    case Palette::distinct:
      if ((recent_[0] & 1U) != 0 && one_in(rarity_)) return edge_word(scope.element);
      if (is_enumerable(scope.element)) {
        // The middle half of the positive values, in an order that no power of two repeats.
        const Word place =
            (recent_[1] + static_cast<Word>(++words_drawn_) * 0x9e3779b1) >> (34 - format.bits);
        return word_from_bits((1U << (format.bits - 3)) + place, scope.element);
      }
      // An odd multiplier permutes the low 26 bits, which cover the eight binades from 2.
      return 0x40000000 | ((recent_[1] + static_cast<Word>(++words_drawn_) * 0x00f3779b) & 0x03ffffff);
  }
  return 0;
}

Word Draw::word() { return cut_to(word_from(palette), scope.element); }

/// Each byte of a random number picks one of 256 words, which is several times as quick as drawing each.
void Draw::fill_from_table(std::vector<Word>& cells) {
  std::array<Word, 256> table{};
  for (Word& entry : table) entry = word();
  // Halves of opposite signs keep long sums near 0.
  for (std::size_t i = 0; i < table.size(); i += 2) table[i] = table[i + 1] ^ sign_bit;
  Draw local = *this;
  std::size_t i = 0;
  for (; i + 8 <= cells.size(); i += 8) {
    const std::uint64_t random = local.bits();
#pragma GCC unroll 8
    for (std::size_t byte = 0; byte < 8; ++byte) cells[i + byte] = table[random >> (8 * byte) & 0xff];
  }
  for (; i < cells.size(); ++i) cells[i] = table[local.below(table.size())];
  state_ = local.state_;
}

void Draw::fill(std::vector<Word>& cells) {
  if (palette >= Palette::every_value) return fill_with_every_value(cells);
  if (palette == Palette::vast && is_narrow_float(scope.element) &&
      (opening ? *opening % 2 == 0 : recent_[0] % 4 == 2))
    return fill_to_just_overflow(cells);
  if (palette == Palette::exact && cells.size() > 4096) return fill_from_table(cells);
  // The palettes of large cases get a loop each, on a copy whose state can stay in registers.
  const auto fill_from = [&](auto from) {
    Draw local = *this;
    for (Word& cell : cells) cell = local.word_from(from);
    state_ = local.state_;
    words_drawn_ = local.words_drawn_;
  };
  using enum Palette;
  if (palette == ordinary) return fill_from(std::integral_constant<Palette, ordinary>());
  if (palette == integers) return fill_from(std::integral_constant<Palette, integers>());
  if (palette == sparse) return fill_from(std::integral_constant<Palette, sparse>());
  if (palette == distinct) return fill_from(std::integral_constant<Palette, distinct>());
  for (Word& cell : cells) cell = word_from(palette);
  if (palette == zeros && opening && *opening % 2 == 1 && !cells.empty()) {
    // However two operands broadcast, an infinity meets a zero at each end, in either order.
    const bool is_first = tensors_filled_++ % 2 == 0;
    cells.front() = is_first ? 0 : infinity;
    cells.back() = is_first ? infinity : 0;
  }
}

Word Draw::rate() {
  const Word sign = one_in(2) ? sign_bit : 0;
  switch (below(size >= Size::large ? 3 : 8)) {
    case 0:
    case 1:
      return sign | pick<Word>({0x3dcccccd, 0x3c23d70a, 0x3a83126f, 0x3f000000, one, 0x3eaaaaab});
    case 2:
      return word_between(-10, 1);
    case 3:
    case 4:
      return edge_word(Element::float32);
    case 5:
      return word_between(-127, 127);
    default:
      return word();
  }
}

void Draw::fill_tensor(Tensor& tensor) {
  tensor.cells.resize(cell_count(tensor.shape));
  // From a few odd words in the whole tensor to one in every other cell.
  const Index fewest = 2 + tensor.cells.size() / 3;
  rarity_ = one_in(2) ? fewest : std::max<Index>(2, fewest >> below(size == Size::small ? 3 : 8));
  fill(tensor.cells);
  if (palette != Palette::exact && palette != Palette::integers) {
    cut_to(tensor.cells, scope.element);
  } else if (is_narrow_float(scope.element) && tensor.cells.size() > 4096) {
    balance(tensor.cells);
  }
  settle(tensor);
}

Tensor Draw::tensor(const Shape& shape, bool written) {
  Tensor tensor = bare_tensor(shape, written, scope.element);
  if (target == nullptr) fill_tensor(tensor);
  return tensor;
}

void Draw::refill(Call& call) {
  for_each_tensor(call, [&](Tensor& tensor, bool) { fill_tensor(tensor); });
  tie_views(call);
}

}  // namespace kernlaw::gen
