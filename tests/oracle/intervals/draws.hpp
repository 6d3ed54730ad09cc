// Seeded choices, and calls of any formula that are made of them.
#pragma once

#include <cmath>
#include <cstdlib>
#include <random>

#include "core/layout.hpp"
#include "formulas/library.hpp"
#include "formulas/structures.hpp"
#include "oracle/intervals/rules.hpp"

namespace kernlaw::oracle::intervals {

class Draws {
 public:
  explicit Draws(Index seed) : engine_(seed) {}

  Index below(Index limit) { return engine_() % limit; }
  bool one_in(Index odds) { return below(odds) == 0; }
  double between(double least, double most) {
    return least + (most - least) * 0x1p-53 * static_cast<double>(engine_() >> 11);
  }
  double sign() { return one_in(2) ? 1 : -1; }
  template <class Item>
  Item among(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }
  template <class Item>
  Item among(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

/// KERNLAW_FORMULA_ROUNDS multiplies the cases of each property.
inline Index scaled(Index cases) {
  const char* rounds = std::getenv("KERNLAW_FORMULA_ROUNDS");
  return rounds == nullptr ? cases : cases * std::stoull(rounds);
}

inline const Operation& operation_of(const std::string& text) {
  return formulas::register_formula(formulas::programs_in({"test.kl", text}).at(0));
}

inline double nearest_value(double value, Element element) {
  return is_narrow_float(element) && std::isfinite(value) ? float_of(nearest_word(value, element))
                                                          : static_cast<float>(value);
}

/// The type's next value above or below, or an infinity itself.
inline Word next_word(Word word, double toward, Element element) {
  const float value = float_of(word);
  if (value == toward) return word;
  if (value == 0) return dtype_of(element).least | (toward < 0 ? sign_bit : 0);
  const int step = (value < toward) == (value > 0) ? 1 : -1;
  return is_narrow_float(element) ? word_from_bits(bits_from_word(word, element) + step, element)
                                  : word + step;
}

enum class Values : std::uint8_t { ordinary, whole, sparse, constant, shifted, mixed, tiny, huge, edges };

inline Values nasty_values(Draws& draws) { return static_cast<Values>(draws.below(9)); }

inline double drawn_value(Draws& draws, Values values, Element element) {
  const DType& format = dtype_of(element);
  const double ordinary = draws.between(-1, 1) + draws.between(-1, 1);
  switch (values) {
    case Values::whole:
      return std::round(3 * ordinary);
    case Values::sparse:
      return draws.one_in(4) ? ordinary : 0;
    case Values::constant:
      return 0.7;
    case Values::shifted:
      return 1000 + ordinary;
    case Values::mixed:
      return ordinary * std::exp2(draws.between(format.least_exponent(), format.max_exponent()) / 2);
    case Values::tiny:
      return ordinary * std::exp2(format.least_exponent() + draws.between(0, 30));
    case Values::huge:
      return ordinary * std::exp2(format.max_exponent() - draws.between(0, 4));
    case Values::edges:
      return draws.sign() * draws.among<double>({0, 1, 2, 0.5, 88.7, 87, 104, 0x1p24, 0x1p64, 0x1p-75,
                                                 float_of(format.least), float_of(format.least_normal),
                                                 float_of(format.largest)});
    default:
      return ordinary;
  }
}

inline Tensor drawn_tensor(Draws& draws, const Shape& shape, const ValueDomain& domain, Element element,
                           Values values) {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, element};
  const double largest = float_of(dtype_of(element).largest);
  const bool has_others = domain.besides && values != Values::ordinary && draws.one_in(2);
  for (Word& cell : tensor.cells) {
    double value = drawn_value(draws, values, element);
    if (domain.least >= 0) value = std::abs(value);
    value = std::clamp(std::clamp<double>(value, domain.least, domain.most), -largest, largest);
    cell =
        has_others && draws.one_in(6) ? *domain.besides : cut_to(word_of(static_cast<float>(value)), element);
  }
  // A user's own data may hold these in any tensor.
  if (values != Values::ordinary && draws.one_in(4))
    tensor.cells[draws.below(tensor.cells.size())] =
        draws.among<Word>({quiet_nan, quiet_nan, infinity, infinity | sign_bit});
  return tensor;
}

/// Each free axis has one of those extents. The fast judge takes at most `most_work` steps for it, if the
/// formula has so small a call.
inline formulas::Sizes drawn_sizes(Draws& draws, const formulas::Program& program,
                                   const std::vector<Index>& extents, double most_work) {
  for (Index attempt = 1;; ++attempt) {
    if (attempt % 4096 == 0) most_work *= 4;
    formulas::Sizes sizes;
    for (std::size_t axis = 0; axis < program.axes.size(); ++axis)
      sizes.extents.push_back(draws.among(extents));
    for (const Operand& parameter : program.parameters)
      sizes.integers.push_back(parameter.range().least + draws.below(parameter.kind == Kind::flag ? 2 : 3));
    if (!derive(program, sizes)) continue;
    if (work_of(program, sizes) + 4 * static_cast<double>(most_cells_in(program, sizes)) <= most_work)
      return sizes;
  }
}

inline Call drawn_call(Draws& draws, const Operation& operation, const formulas::Sizes& sizes,
                       Element element, bool is_nasty) {
  const formulas::Program& program = formulas::program_of(operation);
  const Values usual = is_nasty && draws.one_in(2) ? nasty_values(draws) : Values::ordinary;
  Call call{&operation, {}};
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    const Operand& parameter = program.parameters[i];
    const Shape shape = sizes.shape_of(program.axes_of[i]);
    if (parameter.kind == Kind::scalar) {
      const double least = parameter.domain->least;
      const double value = draws.among<double>({least, draws.between(least, parameter.domain->most)});
      call.arguments.emplace_back(
          Scalar{word_of(static_cast<float>(value)), draws.one_in(2) ? std::optional(value) : std::nullopt});
    } else if (!parameter.is_tensor()) {
      call.arguments.emplace_back(sizes.integers[i]);
    } else if (const auto axis = program.indexed_axis[i]) {
      Tensor positions{shape, std::vector<Word>(cell_count(shape)), {}, *parameter.element};
      for (Word& cell : positions.cells) {
        cell = word_of(static_cast<float>(draws.below(sizes.extents[*axis])));
        if (draws.one_in(5)) cell = parameter.domain->besides.value_or(cell);
      }
      mend_structure(program, i, positions, sizes);
      call.arguments.emplace_back(std::move(positions));
    } else {
      call.arguments.emplace_back(drawn_tensor(draws, shape, *parameter.domain,
                                               parameter.element.value_or(element),
                                               is_nasty && draws.one_in(3) ? nasty_values(draws) : usual));
    }
  }
  return call;
}

inline Freedoms drawn_freedoms(Draws& draws) {
  if (draws.one_in(2)) return freedom::none;
  Freedoms allowed = freedom::none;
  for (const Freedoms one :
       {freedom::approx_div, freedom::flush, freedom::tf32, freedom::truncate, freedom::approx_math,
        freedom::half_steps, freedom::half_sums, freedom::half_overflow}) {
    if (draws.one_in(3)) allowed |= one;
  }
  // These act on few formulas, so they have their own stream and leave a seed's call as it is.
  Draws aside(Draws(draws).below(1 << 30));
  for (const Freedoms one : {freedom::half_flush, freedom::approx_tanh, freedom::fp8_sums}) {
    if (aside.one_in(2)) allowed |= one;
  }
  return allowed;
}

}  // namespace kernlaw::oracle::intervals
