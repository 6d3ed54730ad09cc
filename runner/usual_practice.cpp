#include "runner/usual_practice.hpp"

#include <cmath>
#include <random>

#include "core/operations.hpp"
#include "generators/shrink.hpp"
#include "kernlaw/oracle.hpp"
#include "laws/frame.hpp"

namespace kernlaw {
namespace {

class EverydayCalls {
 public:
  EverydayCalls(const Operation& operation, std::uint64_t seed) : operation_(operation), random_(seed) {}

  std::vector<Call> all() {
    std::vector<Call> calls;
    for (const Shape& shape : shapes()) {
      for (const bool second_way : {false, true}) {
        Call& call = calls.emplace_back(Call{&operation_, {}});
        for (const Parameter& parameter : operation_.parameters)
          call.arguments.push_back(argument(parameter, shape, second_way));
        const gen::Dependent* dependent = gen::dependent_of(operation_);
        if (dependent != nullptr && dependent->argument == "dy")
          call.arguments[0] = normal(dependent->shape(call));
      }
    }
    return calls;
  }

 private:
  bool is_product() const { return operation_.name.starts_with("bmm"); }

  /// For a product these are batch, n, k and m, and for Adam the step.
  std::vector<Shape> shapes() const {
    if (is_product()) return {{4, 32, 64, 16}, {2, 100, 100, 100}, {1, 32, 1024, 32}};
    if (&operation_ == &op::adam_scalars) return {{1}, {10}, {1000}};
    if (&operation_ == &op::conv_bias_backward) return {{4, 3, 32, 32}, {8, 16, 14, 14}};
    return {{1024}, {100, 10}, {128, 128}, {8, 16, 32}, {4, 3, 32, 32}};
  }

  Tensor normal(const Shape& shape) {
    Tensor tensor{shape, std::vector<Word>(cell_count(shape))};
    for (Word& cell : tensor.cells) cell = word_of(std::normal_distribution<float>()(random_));
    return tensor;
  }

  Shape tensor_shape(std::string_view name, Shape shape, bool second_way) const {
    if (is_product()) return {shape[0], shape[name == "y" ? 2 : 1], shape[name == "x" ? 2 : 3]};
    if (operation_.name.ends_with("all_backward")) return {};
    if (&operation_ == &op::narrow_backward) shape[second_way ? shape.size() - 1 : 0] /= 2;
    const bool may_broadcast = (name == "b" && &operation_ != &op::cat) || name == "gb" ||
                               (name == "g" && &operation_ == &op::sum_to);
    return may_broadcast && second_way ? Shape{shape.back()} : shape;
  }

  Value argument(const Parameter& parameter, const Shape& shape, bool second_way) {
    const std::string_view name = parameter.name;
    const Index axis = second_way ? shape.size() - 1 : 0;
    switch (parameter.kind) {
      case Kind::tensor:
      case Kind::updated:
        return normal(tensor_shape(name, shape, second_way));
      case Kind::tape:
        return Tape{{{}, shape, normal(shape), {}, normal(shape)},
                    {{}, {64}, normal({64}), {}, normal({64})}};
      case Kind::ids:
        return Ids{0, 1};
      case Kind::scalar:
        return Scalar{word_of(second_way ? 0.1F : 0.01F)};
      case Kind::rational:
        return name == "beta1"   ? Rational(9, 10)
               : name == "beta2" ? Rational(999, 1000)
                                 : Rational(1, name == "lr" ? 1000 : 100'000'000);
      case Kind::shape:
        return &operation_ == &op::reshape ? Shape{cell_count(shape) / 4, 4} : shape;
      case Kind::permutation: {
        Shape perm;
        for (Index i = 0; i < shape.size(); ++i)
          perm.push_back(second_way ? (i + 1) % shape.size() : shape.size() - 1 - i);
        return perm;
      }
      case Kind::axis:
        return name == "i" ? 0 : axis;
      default:
        if (name == "t" || name == "group") return name == "t" ? shape[0] : 256;
        if (name == "stop" || name == "length" || name == "a_extent")
          return name == "stop" ? shape[axis] : shape[axis] / 2;
        return Index{name == "step" && second_way ? 2U : 1U};
    }
  }

  const Operation& operation_;
  std::mt19937_64 random_;
};

bool is_close(Word actual, Word expected) {
  return actual == expected || std::abs(double{float_of(actual)} - float_of(expected)) <=
                                   1e-5 + 1.3e-6 * std::abs(float_of(expected));
}

}  // namespace

bool passes_allclose(Subject& subject, const Operation& operation, std::uint64_t seed) {
  Frame frame;
  for (const Call& call : EverydayCalls(operation, seed).all()) {
    const Outcome expected = oracle::answer(call);
    if (expected.refusal)
      throw std::logic_error("an everyday call of " + std::string(operation.name) + " is invalid");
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
      if (!std::ranges::equal(read(outputs[i]).cells, expected.tensors[i].cells, is_close)) return false;
    }
  }
  return true;
}

}  // namespace kernlaw
