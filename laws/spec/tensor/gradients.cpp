// Each gradient is the adjoint, or the derivative, of its operation. These laws do not lean on the model's
// cells, so they check the oracle too. The inputs are small integers, on which double arithmetic is exact.
#include <fmt/format.h>

#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

double dot(const Tensor& a, const Tensor& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.cells.size(); ++i)
    sum += double{float_of(a.cells[i])} * float_of(b.cells.at(i));
  return sum;
}

/// Small integers, none of them 0, with no pattern that a wrong index map could keep.
Tensor direction(const Shape& shape) {
  Tensor tensor{shape, std::vector<Word>(cell_count(shape))};
  std::uint32_t state = tensor.cells.size();
  for (Word& cell : tensor.cells) {
    state = state * 1664525 + 1013904223;
    cell = word_of(static_cast<float>(1 + (state >> 20) % 7)) | (state & sign_bit);
  }
  return tensor;
}

template <class Function>
Tensor combined(const Tensor& a, const Tensor& b, Function function) {
  Tensor result{a.shape, a.cells};
  for (std::size_t i = 0; i < a.cells.size(); ++i)
    result.cells[i] = word_of(function(float_of(a.cells[i]), float_of(b.cells[i])));
  return result;
}

Tensor scaled(const Tensor& tensor, Index factor) {
  return combined(tensor, tensor, [factor](float cell, float) { return cell * static_cast<float>(factor); });
}

void expect_adjoint(Probe& subject, std::string_view argument, double forward, double backward) {
  if (forward == backward) return;
  subject.expect(
      false, fmt::format("along {}, the operation gives an inner product of {}, and its gradient gives {}",
                         argument, forward, backward));
}

Law gradient_law(const Operation& gradient, std::string definition, std::string says,
                 const gen::Family& cases, Route route) {
  return {.name = std::string(gradient.name) + (gradient.find("ga") ? "_is_derivative" : "_is_adjoint"),
          .source = derived(document::tensor, std::move(definition)),
          .says = std::move(says) + " The inputs are ones on which all arithmetic is exact.",
          .cases = gen::exact(cases),
          .premise = [](const Call& call) { return gen::is_exact(call) && is_valid(call); },
          .traits = trait::layouts | trait::past_tile,
          .routes = {std::move(route)},
          .needs_float32 = true};
}

/// What a mean divides by, or 1.
Index divisor_of(const Call& call) {
  const Tensor& x = call.tensor("x");
  if (call.operation == &op::mean_all) return x.cells.size();
  return call.operation == &op::mean_axis && call.index("axis") < x.shape.size() ? x.shape[call.index("axis")]
                                                                                 : 1;
}

/// For an operation that is linear in its one tensor. The gradient's other arguments are found by name.
Law linear(const Operation& forward, const Operation& gradient, std::string definition,
           const gen::Family& cases) {
  const auto check = [&gradient](Probe& subject, Call call) {
    // Multiples of a mean's count divide exactly.
    const Index count = divisor_of(call);
    if (count != 1) call.get<Tensor>("x") = scaled(call.tensor("x"), count);
    if (call.operation->find("keepdim")) call.get<Index>("keepdim") = 0;
    const Tensor& y = subject.result(call);
    Call back = make_call(gradient, scaled(direction(y.shape), count));
    for (std::size_t i = 1; i < gradient.parameters.size(); ++i) {
      const std::optional<std::size_t> same = call.operation->find(gradient.parameters[i].name);
      back.arguments.push_back(same ? call.arguments[*same] : Value(call.tensor("x").shape));
    }
    expect_adjoint(subject, "x", dot(y, back.tensor("dy")), dot(call.tensor("x"), subject.result(back)));
  };
  const auto divides_exactly = [](const Call& call) {
    return divisor_of(call) > 0 && divisor_of(call) <= 1024;
  };
  return gradient_law(
      gradient, std::move(definition), fmt::format("<{}(x), dy> = <x, {}(dy)>.", forward.name, gradient.name),
      cases,
      {{&forward, &gradient},
       check,
       &forward == &op::mean_all || &forward == &op::mean_axis ? gen::Predicate(divides_exactly) : nullptr});
}

Law derivative(const Operation& forward, const Operation& gradient) {
  const auto check = [&forward](Probe& subject, const Call& call) {
    const Tensor& dz = call.tensor("dz");
    const Tensor& a = call.tensor("a");
    const Tensor& b = call.tensor("b");
    const auto value = [&](const Tensor& at_a, const Tensor& at_b) {
      return dot(dz, subject.result(make_call(forward, at_a, at_b)));
    };
    const Tensor along_a = direction(a.shape);
    // A quotient is not linear in b. But doubling b changes it by exactly half of b times the derivative.
    const bool divides = &forward == &op::div;
    const Tensor along_b = combined(b, direction(b.shape), [divides](float cell, float step) {
      return !divides ? step : step > -4 ? cell : 0;
    });
    const double here = value(a, b);
    const double change_a = value(combined(a, along_a, std::plus{}), b) - here;
    const double change_b = (value(a, combined(b, along_b, std::plus{})) - here) * (divides ? 2 : 1);
    const Outcome& gradients = subject.accepted(call);
    expect_adjoint(subject, "a", change_a,
                   dot(gradients.tensors[0], along_a) - dot(call.tensor("ga"), along_a));
    expect_adjoint(subject, "b", change_b,
                   dot(gradients.tensors[1], along_b) - dot(call.tensor("gb"), along_b));
  };
  return gradient_law(gradient, "grad2, " + std::string(forward.name),
                      fmt::format("What {} adds to ga and gb is the derivative of <dz, {}(a, b)>.",
                                  gradient.name, forward.name),
                      gen::broadcasting_calls(gradient), {{&gradient, &forward}, check});
}

void check_sum_to(Probe& subject, const Call& call) {
  const Tensor& dz = call.tensor("dz");
  const Tensor along = direction(call.tensor("g").shape);
  expect_adjoint(subject, "g", dot(dz, spread(along, dz.shape)),
                 dot(subject.result(call), along) - dot(call.tensor("g"), along));
}

void check_cat(Probe& subject, const Call& call) {
  const Tensor& z = subject.result(call);
  const Tensor dz = direction(z.shape);
  const Outcome& parts = subject.accepted(
      make_call(op::cat_backward, dz, call.index("dim"), call.tensor("a").shape[call.index("dim")]));
  expect_adjoint(subject, "a and b", dot(z, dz),
                 dot(call.tensor("a"), parts.tensors[0]) + dot(call.tensor("b"), parts.tensors[1]));
}

Law product_adjoint(const Operation& gradient, const char* argument) {
  const auto check = [&gradient, argument](Probe& subject, const Call& call) {
    const Tensor& z = subject.result(call);
    const Tensor dz = direction(z.shape);
    const Call back = &gradient == &op::bmm_dx ? make_call(gradient, dz, call.tensor("y"))
                                               : make_call(gradient, call.tensor("x"), dz);
    expect_adjoint(subject, argument, dot(z, dz), dot(call.tensor(argument), subject.result(back)));
  };
  return gradient_law(gradient, std::string(gradient.name),
                      fmt::format("<bmm(x, y), dz> = <{}, {}>.", argument, gradient.name),
                      gen::bmm_calls(op::bmm), {{&op::bmm, &gradient}, check});
}

}  // namespace

Laws tensor_gradients() {
  const auto of_copies = [](Law law) {
    law.needs_float32 = false;
    return law;
  };
  const auto sliced = [&](const Operation& forward, const Operation& gradient) {
    Law law = linear(forward, gradient, "scatter_build", gen::slice_calls(forward, gen::Want::valid));
    law.source.document = document::slice;
    return of_copies(law);
  };
  const auto reduced = [](const Operation& forward, const Operation& gradient) {
    return linear(forward, gradient, std::string(forward.name) + "_bwd", gen::reduction_calls(forward));
  };
  return {
      sliced(op::slice, op::slice_backward),
      sliced(op::select, op::select_backward),
      of_copies(linear(op::narrow, op::narrow_backward, "narrow_bwd",
                       gen::slice_calls(op::narrow, gen::Want::valid))),
      derivative(op::add, op::add_backward),
      derivative(op::sub, op::sub_backward),
      derivative(op::mul, op::mul_backward),
      derivative(op::div, op::div_backward),
      gradient_law(op::sum_to, "sum_to",
                   "What sum_to adds to g is the adjoint of broadcasting g to dz's shape.",
                   gen::broadcasting_calls(op::sum_to), {{&op::sum_to}, check_sum_to}),
      reduced(op::sum_axis, op::sum_axis_backward),
      reduced(op::mean_axis, op::mean_axis_backward),
      reduced(op::sum_all, op::sum_all_backward),
      reduced(op::mean_all, op::mean_all_backward),
      of_copies(
          linear(op::permute, op::permute_backward, "permute_bwd", gen::rearranging_calls(op::permute))),
      of_copies(gradient_law(op::cat_backward, "cat_bwd", "<cat(a, b), dz> = <a, ga> + <b, gb>.",
                             gen::rearranging_calls(op::cat), {{&op::cat, &op::cat_backward}, check_cat})),
      product_adjoint(op::bmm_dx, "x"),
      product_adjoint(op::bmm_dy, "y"),
  };
}

}  // namespace kernlaw::laws
