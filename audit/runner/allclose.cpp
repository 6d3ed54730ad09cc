#include "audit/runner/allclose.hpp"

#include <cmath>
#include <random>

#include "audit/runner/everyday_formulas.hpp"
#include "core/operations.hpp"
#include "generators/families/adam.hpp"
#include "kernlaw/oracle.hpp"
#include "laws/memory/frame.hpp"

namespace kernlaw {
namespace {

bool is_any_of(const Operation& operation, std::initializer_list<const Operation*> operations) {
  return std::ranges::count(operations, &operation) > 0;
}

bool is_product(const Operation& operation) {
  return is_any_of(operation, {&op::bmm, &op::bmm_dx, &op::bmm_dy});
}

/// Where the axes have names these are their extents, and for Adam they are the step.
std::vector<Shape> everyday_shapes(const Operation& operation) {
  if (is_product(operation)) return {{4, 32, 64, 16}, {2, 100, 100, 100}, {1, 32, 1024, 32}};
  if (&operation == &op::adam_scalars) return {{1}, {10}, {1000}};
  if (&operation == &op::conv_bias_backward) return {{4, 3, 32, 32}, {8, 16, 14, 14}};
  return {{1024}, {100, 10}, {128, 128}, {8, 16, 32}, {4, 3, 32, 32}};
}

/// Each shape is tried in two ways, the second along its last axis. Tensors get their cells later.
Value everyday_argument(const Operand& parameter, const Shape& shape, const AxisExtents& extents,
                        bool second_way) {
  const Index axis = second_way ? shape.size() - 1 : 0;
  switch (parameter.kind) {
    case Kind::tensor:
    case Kind::updated:
      return Tensor{parameter.get<Axes>() ? shape_over(*parameter.get<Axes>(), extents) : shape};
    case Kind::tape:
      return Tape{{{}, shape, {shape}, {}, Tensor{shape}}, {{}, {64}, {{64}}, {}, Tensor{{64}}}};
    case Kind::ids:
      return Ids{0, 1};
    case Kind::scalar:
      return Scalar{word_of(second_way ? 0.1F : 0.01F)};
    case Kind::shape:
      return shape;
    case Kind::permutation: {
      Shape order;
      for (Index i = 0; i < shape.size(); ++i)
        order.push_back(second_way ? (i + 1) % shape.size() : shape.size() - 1 - i);
      return order;
    }
    case Kind::axis:
      return axis;
    default:
      return parameter.get<EndOfRun>() ? shape[axis] : Index{1};
  }
}

/// What is everyday for one operation, and cannot be told from its signature.
void adjust(Call& call, const Shape& shape, bool second_way) {
  using namespace op;
  const Operation& operation = *call.operation;
  const Index axis = second_way ? shape.size() - 1 : 0;
  const auto broadcast = [&](std::string_view name) {
    if (second_way) call.get<Tensor>(name).shape = {shape.back()};
  };
  const bool is_gradient = is_any_of(operation, {&add_backward, &sub_backward, &mul_backward, &div_backward});
  if (is_gradient || is_any_of(operation, {&add, &sub, &mul, &op::div})) broadcast("b");
  if (is_gradient) broadcast("gb");
  if (&operation == &sum_to) broadcast("g");
  if (second_way && is_any_of(operation, {&slice, &slice_backward})) call.get<Index>("step") = 2;
  if (&operation == &narrow) call.get<Index>("length") = shape[axis] / 2;
  if (&operation == &narrow_backward) call.get<Tensor>("dy").shape[axis] /= 2;
  if (&operation == &cat_backward) call.get<Index>("a_extent") = shape[axis] / 2;
  if (&operation == &reshape) call.get<Shape>("shape") = {cell_count(shape) / 4, 4};
  if (&operation == &transpose) call.get<Index>("i") = 0;
  if (&operation == &conv_bias_backward) call.get<Index>("group") = 256;
  if (&operation == &adam_scalars) {
    call = gen::adam_defaults();
    call.get<Index>("t") = shape[0];
  }
}

std::vector<Call> everyday_calls(const Operation& operation, std::uint64_t seed, Element element) {
  if (is_formula(operation)) return everyday_formula_calls(operation, seed, element);
  const std::vector<Operand>& parameters = signature_of(operation).parameters;
  std::mt19937_64 random(seed);
  std::vector<Call> calls;
  for (const Shape& shape : everyday_shapes(operation)) {
    AxisExtents extents;
    set_extents(extents, signature_of(is_product(operation) ? op::bmm : operation).axes, shape);
    for (const bool second_way : {false, true}) {
      Call& call = calls.emplace_back(Call{&operation, {}});
      for (const Operand& parameter : parameters)
        call.arguments.push_back(everyday_argument(parameter, shape, extents, second_way));
      adjust(call, shape, second_way);
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        const auto* rule = parameters[i].get<ShapeRule>();
        if (rule != nullptr && parameters[i].is_tensor()) call.arguments[i] = Tensor{(*rule)(call)};
      }
      for_each_tensor(call, [&](Tensor& tensor, bool) {
        tensor.cells.resize(cell_count(tensor.shape));
        for (Word& cell : tensor.cells) cell = word_of(std::normal_distribution<float>()(random));
        cut_to(tensor.cells, element);
        tensor.element = element;
      });
    }
  }
  return calls;
}

/// With the defaults of torch.testing.assert_close, and the usual allowance of one code in 8 bits.
bool is_close(Element element, Word actual, Word expected) {
  if (is_quantised(element)) {
    const auto place = [element](Word word) {
      return static_cast<int>(bits_from_word(magnitude(word), element)) * (has_sign(word) ? -1 : 1);
    };
    return !is_nan(actual) && std::abs(place(actual) - place(expected)) <= 1;
  }
  constexpr std::array relative_tolerances{1.3e-6, 1.6e-2, 1e-3};
  const double relative = relative_tolerances[static_cast<std::size_t>(element)];
  return actual == expected || std::abs(double{float_of(actual)} - float_of(expected)) <=
                                   1e-5 + relative * std::abs(float_of(expected));
}

using Answered = std::vector<std::pair<Call, Outcome>>;

/// The catalogue's entries for one operation and type come together, so each thread keeps the latest answers.
const Answered& answered_calls(const Operation& operation, std::uint64_t seed, Element element) {
  thread_local std::tuple<const Operation*, std::uint64_t, Element> latest;
  thread_local Answered answered;
  if (latest == std::tuple(&operation, seed, element)) return answered;
  Answered fresh;
  for (Call& call : everyday_calls(operation, seed, element)) {
    Outcome expected = oracle::answer(call);
    if (expected.refusal)
      throw std::logic_error("an everyday call of " + std::string(operation.name) + " is invalid");
    fresh.emplace_back(std::move(call), std::move(expected));
  }
  latest = {&operation, seed, element};
  return answered = std::move(fresh);
}

}  // namespace

bool passes_allclose(Subject& subject, const Operation& operation, std::uint64_t seed) {
  const Element element = subject.info().elements.front();
  Frame frame;
  for (const auto& [call, expected] : answered_calls(operation, seed, element)) {
    std::vector<Shape> shapes;
    shapes.reserve(expected.tensors.size());
    for (const Tensor& tensor : expected.tensors) shapes.push_back(tensor.shape);
    const Invocation& invocation = frame.lay_out(call, shapes);
    const Reply reply = subject.run(invocation);
    if (reply.status != Reply::Status::done && reply.status != Reply::Status::changed_mode) return false;
    if (reply.status == Reply::Status::changed_mode) continue;
    std::vector<View> outputs(
        invocation.results.begin(),
        invocation.results.begin() + static_cast<std::ptrdiff_t>(operation.results.size()));
    for_each_tensor(invocation, [&](const View& view, bool written) {
      if (written) outputs.push_back(view);
    });
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (i < reply.shapes.size() && reply.shapes[i].value_or(shapes[i]) != shapes[i]) return false;
      const auto are_close = std::bind_front(is_close, outputs[i].element);
      if (!std::ranges::equal(read(outputs[i]).cells, expected.tensors[i].cells, are_close)) return false;
    }
  }
  return true;
}

}  // namespace kernlaw
