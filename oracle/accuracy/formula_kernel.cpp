#include "oracle/accuracy/formula_kernel.hpp"

#include <atomic>

#include "oracle/accuracy/accuracy_output.hpp"
#include "oracle/accuracy/formula_noise.hpp"
#include "oracle/accuracy/simd/noise_loops.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/intervals/screening.hpp"

namespace kernlaw::oracle::accuracy {
namespace {

using formulas::Node;
using formulas::Op;
using intervals::FastTier;
using intervals::IntervalArray;

/// What a value has passed through, from least to most.
enum class Summed : std::uint8_t { not_at_all, once, in_a_matrix_product, in_series };

Summed summed_in(const Node& node, const std::vector<Summed>& of_definitions) {
  Summed most = node.op == Op::defined ? of_definitions[node.which] : Summed::not_at_all;
  for (const Node& operand : node.operands) {
    Summed own = summed_in(operand, of_definitions);
    // What is only added to a sum does not feed it.
    if (node.is_sum() && &operand == node.operands.data()) {
      const bool is_product = node.is_matrix_product();
      const bool is_in_series = own >= (is_product ? Summed::once : Summed::in_a_matrix_product);
      own = is_in_series ? Summed::in_series : is_product ? Summed::in_a_matrix_product : Summed::once;
    }
    most = std::max(most, own);
  }
  return most;
}

/// Lets `change` rewrite the values of an array, whose intervals are single values.
void rewrite(IntervalArray& array, const std::function<void(std::span<double>)>& change) {
  change({array.ends.high, array.cells});
  if (!array.is_points()) std::copy_n(array.ends.high, array.cells, array.ends.low);
}

class FormulaKernel final : public ModelKernel {
 public:
  FormulaKernel(const Call& call, Model intervals)
      : call_(call),
        program_(formulas::program_of(*call.operation)),
        sizes_(std::get<formulas::Sizes>(formulas::sizes_of(call))),
        intervals_(std::move(intervals)) {
    const auto note = [&](Element dtype) {
      if (is_float(dtype) && dtype_of(dtype).bits == 16 && noise_of(dtype) > noise_of(working_))
        working_ = dtype;
    };
    for_each_tensor(call, [&](const Tensor& tensor, bool) { note(tensor.element); });
    for (const auto& output : intervals_.outputs) note(output->element);
  }

  Element working_dtype() override { return working_; }
  const Tensor* own_answer(std::size_t /*output*/) override { return nullptr; }
  Freedoms relevant_freedoms() override { return oracle::relevant_freedoms(intervals_) & noisy_freedoms; }

  const Tensor& truth(std::size_t output) override {
    if (truth_.empty()) find_truth();
    return truth_[output];
  }

  std::optional<std::vector<ErrorSizes>> errors_in_run(Index run, Freedoms allowed) override {
    const NodeNoise noise = noise_of_nodes(call_, sizes_, {element_of(call_), allowed}, working_);
    const std::vector<Tensor> results =
        results_with([&](FastTier& tier, const Node& node, FastTier::Scope& scope, IntervalArray& array) {
          if (node.op == Op::within) add_allowance(tier, node, scope, run, array);
          if (node.op == Op::by_tanh && (allowed & freedom::approx_tanh) != 0)
            add_tanh_noise(tier, node, scope, run, array);
          const auto found = noise.find(&node);
          if (found == noise.end()) return;
          rewrite(array, [&](std::span<double> values) {
            for (const Noise& rounding : found->second) rounding.apply(run, values);
          });
        });
    std::vector<ErrorSizes> errors;
    for (std::size_t i = 0; i < results.size(); ++i) errors.push_back(error_sizes(results[i], truth(i)));
    return errors;
  }

 private:
  std::vector<Tensor> results_with(FastTier::Hook hook) const {
    const fast::DefaultFloatMode float_mode;
    FastTier tier(call_, sizes_, {.element = element_of(call_), .scale = 0}, intervals::SumBound::worst_case);
    tier.set_hook(std::move(hook));
    std::vector<Tensor> results;
    for (const std::size_t definition : program_.outputs) {
      const Shape shape = sizes_.shape_of(program_.definitions[definition]);
      const Output& output = *intervals_.outputs[results.size()];
      // Nothing is measured of pairs.
      results.push_back({output.shape, is_pair(output.element)
                                           ? std::vector(cell_count(output.shape), quiet_nan)
                                           : upper_ends_of(tier, definition, shape, Element::float32)});
    }
    return results;
  }

  /// The noise of `within`, at the largest of its amounts in the tile.
  static void add_allowance(FastTier& tier, const Node& node, FastTier::Scope& scope, Index run,
                            IntervalArray& array) {
    const auto amount = [&](std::size_t operand) {
      const IntervalArray amounts = tier.evaluate(node.operands[operand], scope);
      double most = 0;
      for (Index i = 0; i < amounts.cells; ++i) most = std::max(most, std::abs(amounts.ends.high[i]));
      return most;
    };
    const Noise allowance{.spread = amount(1), .absolute = amount(2), .source = ~node.at};
    rewrite(array, [&](std::span<double> values) { allowance.apply(run, values); });
  }

  /// The noise of `by_tanh`, which is in proportion to each value's distance from its centre.
  static void add_tanh_noise(FastTier& tier, const Node& node, FastTier::Scope& scope, Index run,
                             IntervalArray& array) {
    IntervalArray centres = tier.evaluate(node.operands[1], scope);
    const formulas::Indices uses = array.uses | centres.uses;
    centres = spread(std::move(centres), uses, scope.box);
    array = spread(std::move(array), uses, scope.box);
    rewrite(array, [&](std::span<double> values) {
      const auto move_by = [&](double sign) {
        for (Index i = 0; i < values.size(); ++i)
          values[i] += std::isfinite(centres.ends.high[i]) ? sign * centres.ends.high[i] : 0;
      };
      move_by(-1);
      tanh_noise(node).apply(run, values);
      move_by(1);
    });
  }

  /// Past this magnitude, a kernel may have infinity for the step's value.
  double edge_of_range(const Node& node) const {
    const Element dtype = node.op == Op::cast ? node.element.value_or(element_of(call_)) : accumulator_dtype;
    return float_of(dtype_of(dtype).largest) * 0.9;
  }

  /// A formula may overflow or underflow where doubles do not. The cells that this changes have no true value
  /// here, and are left to the intervals.
  void find_truth() {
    std::atomic<bool> leaves_range = false;
    truth_ = results_with([&](FastTier&, const Node& node, FastTier::Scope&, IntervalArray& array) {
      if (leaves_range || !can_leave_range(node)) return;
      if (has_value_outside({array.ends.high, array.cells}, least_full_value, edge_of_range(node)))
        leaves_range = true;
    });
    if (!leaves_range) return;
    const std::vector<Tensor> confined =
        results_with([&](FastTier&, const Node& node, FastTier::Scope&, IntervalArray& array) {
          if (!can_leave_range(node)) return;
          rewrite(array, [&](std::span<double> values) {
            const double edge = edge_of_range(node);
            for (double& value : values)
              value *= std::abs(value) > edge ? HUGE_VAL : std::abs(value) < least_full_value ? 0 : 1;
          });
        });
    for (std::size_t i = 0; i < truth_.size(); ++i) {
      for (Index cell = 0; cell < truth_[i].cells.size(); ++cell) {
        const double value = float_of(truth_[i].cells[cell]);
        const double change = std::abs(float_of(confined[i].cells[cell]) - value);
        if (std::isfinite(value) && !(change <= least_noise * std::abs(value) + 0x1p-100))
          truth_[i].cells[cell] = quiet_nan;
      }
    }
  }

  static bool can_leave_range(const Node& node) {
    return node.sort == formulas::Sort::value && info_of(node.op).op_class > formulas::OpClass::read;
  }

  const Call& call_;
  const formulas::Program& program_;
  const formulas::Sizes sizes_;
  const Model intervals_;
  Element working_ = Element::float32;
  std::vector<Tensor> truth_;
};

}  // namespace

bool applies_to(const Operation& operation) {
  if (!is_formula(operation)) return false;
  const formulas::Program& program = formulas::program_of(operation);
  if (program.reference) return true;
  // A matrix unit's sum of 8-bit products has a worst case that shows little.
  const auto is_fp8 = [](const Operand& operand) {
    return operand.element && is_fp8_dtype(*operand.element);
  };
  if (std::ranges::count_if(program.parameters, is_fp8) > 1 && !formulas::matrix_products(program).empty())
    return true;
  std::vector<Summed> summed;
  for (const formulas::Definition& definition : program.definitions)
    summed.push_back(summed_in(definition.value, summed));
  return std::ranges::any_of(program.outputs, [&](std::size_t i) { return summed[i] == Summed::in_series; });
}

Model formula_model(const Call& call, Model intervals) {
  if (intervals.refused()) return intervals;
  std::vector<ResultType> results;
  for (const auto& output : intervals.outputs) results.push_back({output->shape, output->element});
  const bool is_unusual = intervals.unusual;
  Model model = model_of(std::make_shared<FormulaKernel>(call, std::move(intervals)), results);
  model.unusual = is_unusual;
  return model;
}

}  // namespace kernlaw::oracle::accuracy
