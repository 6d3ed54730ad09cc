// Faults of 16-bit kernels: wrong roundings, lost precision, and cells that are handled in pairs.
#include <cmath>

#include "audit/catalogue/half/parts.hpp"

namespace kernlaw::half {
namespace {

using faults::right;
using faults::tensor;
using faults::witness;

HalfBits* half_at(const View& view, Index position) {
  const Shape at = coordinates(position, view.shape);
  HalfBits* cell = view.halves;
  for (std::size_t axis = 0; axis < at.size(); ++axis)
    cell += view.strides[axis] * static_cast<std::int64_t>(at[axis]);
  return cell;
}

class HalfFaults {
 public:
  explicit HalfFaults(Element dtype) : element_(dtype) {
    add_roundings();
    add_lost_precision();
    add_pairs();
    add_single_values();
  }
  faults::Faults take() { return std::move(faults_); }

 private:
  Fault& add(std::string_view kind, std::string says, Kernel kernel, const faults::Witness& shown) {
    const Operation& operation = *shown().front().operation;
    return faults_.emplace_back(
        Fault{.name = faults::fault_name(operation, kind) + "-" + std::string(name_of(element_)),
              .says = std::move(says),
              .operation = &operation,
              .kernel = std::move(kernel),
              .witness = in_type(element_, shown),
              .element = element_});
  }

  void add_roundings() {
    const auto cut = [](float value, Element dtype) { return float_of(cut_to(word_of(value), dtype)); };
    const faults::Pattern odd_tie = tensor({2}, {big_, 3});
    for (const faults::Witness& shown :
         {witness(op::add, tensor({}, {big_}), tensor({}, {3})), witness(op::sum_all, odd_tie),
          witness(op::bmm, tensor({1, 1, 2}, odd_tie.values), tensor({1, 2, 1}, {1}))})
      add("result-cut", "The result is cut toward zero, and not rounded.", widening(right, cut), shown);

    const auto away = [](float value, Element dtype) {
      return rounded(std::nextafter(value, 2 * value), dtype);
    };
    add("ties-away", "A tie is rounded away from zero.", widening(right, away),
        witness(op::sub, tensor({}, {big_}), tensor({}, {-1})));

    const auto twice = [](float value, Element dtype) {
      return rounded(rounded(value, dtype, dtype_of(dtype).fraction_bits + 3), dtype);
    };
    add("rounded-twice", "The result is rounded to three more bits first.", widening(right, twice),
        witness(op::add, tensor({}, {big_}), tensor({}, {1.0625F})));
    add("rounded-twice", "The result is rounded to three more bits first.", widening(right, twice),
        witness(op::bmm, tensor({1, 1, 2}, {big_, 1.0625F}), tensor({1, 2, 1}, {1})));

    const float largest = float_of(dtype_of(element_).largest);
    const auto saturating = [largest](float value, Element dtype) {
      return rounded(std::isfinite(value) ? std::clamp(value, -largest, largest) : value, dtype);
    };
    const faults::Pattern past_largest = tensor({2}, {largest, float_of(word_of(largest) & infinity) / big_});
    add("saturates", "An overflow gives the largest value.", widening(right, saturating),
        witness(op::add, tensor({}, {largest}), tensor({}, {past_largest.values[1]})));
    add("saturates", "An overflow gives the largest value.", widening(right, saturating),
        witness(op::sum_all, past_largest));

    const auto flushing = [](float value, Element dtype) {
      return std::abs(value) < float_of(dtype_of(dtype).least_normal) ? std::copysign(0.0F, value)
                                                                      : rounded(value, dtype);
    };
    // A subnormal of float16 is a normal float32, which `flush` leaves alone.
    add("flushes", "A subnormal result becomes zero.", widening(right, flushing),
        witness(op::mul, tensor({}, {float_of(dtype_of(element_).least)}), tensor({}, {1})))
        .permitted_by = element_ == Element::bfloat16 ? freedom::flush : freedom::none;
  }

  void add_lost_precision() {
    const std::vector<float> terms{big_, 1, 1};
    for (const faults::Witness& shown :
         {witness(op::sum_all, tensor({3}, terms)), witness(op::sum_axis, tensor({3}, terms), 0, 0),
          witness(op::bmm, tensor({1, 1, 3}, terms), tensor({1, 3, 1}, {1}))})
      add("half-accumulator", "It accumulates in the element type.", widening(with_half_sums(element_, 1)),
          shown)
          .permitted_by = freedom::half_sums;

    for (const auto& [operation, period] :
         {std::pair<const Operation*, Index>{&op::bmm, 256}, {&op::sum_all, 4096}}) {
      std::vector<float> spread(period + 1);
      std::ranges::copy(terms, spread.begin());
      std::swap(spread[2], spread.back());
      const faults::Witness shown =
          operation == &op::bmm
              ? witness(op::bmm, tensor({1, 1, period + 1}, spread), tensor({1, period + 1, 1}, {1}))
              : witness(op::sum_all, tensor({period + 1}, spread));
      add("half-partial-results",
          "The result so far is kept in the element type between blocks of " + std::to_string(period) +
              " terms.",
          widening(with_half_sums(element_, period)), shown)
          .permitted_by = freedom::half_sums;
    }

    const faults::Witness cancelling =
        witness(op::sgd_update, tensor({}, {1}), tensor({}, {1}), 1 + ulp_of_one(element_) / 8);
    add("half-product", "The product is rounded to the element type.", widening(with_half_product(element_)),
        cancelling)
        .permitted_by = freedom::half_steps;
    const auto half_rate = [dtype = element_](const Invocation& call) {
      const float lr = float_of(call.word("lr"));
      return right(faults::with(call, "lr", Scalar{word_of(lr < 0 ? lr : rounded(lr, dtype))}));
    };
    add("half-rate", "The rate is rounded to the element type.", widening(half_rate), cancelling);

    const auto half_count = faults::spoiled([dtype = element_](const Invocation& call) {
      const View& out = call.results[0];
      const float count = rounded(static_cast<float>(cell_count(out.shape)), dtype);
      std::fill_n(out.data, cell_count(out.shape), *call.tensor("dy").data / count);
    });
    add("half-count", "The count is rounded to the element type.", widening(half_count),
        witness(op::mean_all_backward, tensor({}, {1}), Shape{static_cast<Index>(big_) + 1}))
        .permitted_by = freedom::half_steps;

    const auto drops_last = [unit = on_matrix_unit(element_)](const Invocation& call) {
      const View& x = call.tensor("x");
      if (x.shape.size() != 3 || x.shape[2] <= 512) return right(call);
      faults::clear(faults::from_on(x, 2, x.shape[2] - 1));
      return unit(call);
    };
    add("unit-drops-a-term", "Past k = 512 a matrix unit takes over, and leaves the last term out.",
        widening(drops_last), witness(op::bmm, faults::ending_in({1, 1, 513}, 1), tensor({1, 513, 1}, {1})));
  }

  void add_pairs() {
    for (const auto& [operation, least] :
         {std::pair<const Operation*, Index>{&op::add, 1}, {&op::flatten, 1}, {&op::sgd_update, 129}}) {
      const auto in_pairs = [least = least](const Invocation& call) {
        const View& out = faults::first_output(call);
        const Index count = cell_count(out.shape);
        if (count < least || count % 2 == 0) return right(call);
        const HalfBits before = *half_at(out, count - 1);
        Reply reply = right(call);
        *half_at(out, count - 1) = before;
        return reply;
      };
      add("odd-cell-lost", "Cells are stored in pairs, and an odd last one is not.", in_pairs,
          faults::around(*operation, tensor({least})))
          .two_conditions = least > 1;
    }

    // Each move but the last has its extra bytes overwritten by the next.
    const auto four_bytes = [](const Invocation& call) {
      Reply reply = right(call);
      const View& x = call.tensor("x");
      const Index count = cell_count(x.shape);
      if (count > 0) half_at(call.results[0], count - 1)[1] = half_at(x, count - 1)[1];
      return reply;
    };
    add("moves-four-bytes", "A cell is moved as 4 bytes.", four_bytes, witness(op::flatten, tensor({1})));
    faults_.back().limits.layouts = 0;
  }

  void add_single_values() {
    const auto quieting = [](float value, Element) {
      return std::isnan(value) ? float_of(word_of(value) | quiet_nan) : value;
    };
    const float signalling = float_of(infinity | dtype_of(element_).word_step());
    add("by-way-of-float32", "A copy converts each cell, which makes a signalling NaN quiet.",
        widening(right, quieting), witness(op::transpose, tensor({1}, {signalling}), 0, 0));

    constexpr float unlucky = 0x1.a4p-11F;
    const auto from_table = [](const Invocation& call) {
      faults::for_each_cell([](float& cell) { cell = cell == unlucky ? 2 * cell : cell; }, call.tensor("b"));
      return right(call);
    };
    add("one-wrong-value", "A table that widens the divisor has one wrong entry.", widening(from_table),
        witness(op::div, tensor({}, {1}), tensor({}, {unlucky})));
  }

  const Element element_;
  const float big_ = first_sparse_integer(element_);
  faults::Faults faults_;
};

}  // namespace

faults::Faults faults_in(Element dtype) { return HalfFaults(dtype).take(); }

}  // namespace kernlaw::half
