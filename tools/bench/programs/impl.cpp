// kernlaw's implementation as a contestant, through its public interface.
#include "kernlaw/impl.hpp"

#include "contestant.hpp"

namespace {

namespace impl = kernlaw::impl;

kernlaw::Shape shape_of(const bench::Numbers& numbers) {
  kernlaw::Shape shape;
  for (const std::int64_t number : numbers) shape.push_back(static_cast<kernlaw::Index>(number));
  return shape;
}

kernlaw::View view_of(const bench::Operand& operand, bench::Dtype dtype) {
  const kernlaw::View floats = kernlaw::contiguous(operand.data, shape_of(operand.shape));
  if (dtype == bench::Dtype::float32) return floats;
  const auto element =
      dtype == bench::Dtype::bfloat16 ? kernlaw::Element::bfloat16 : kernlaw::Element::float16;
  return {nullptr, floats.shape, floats.strides, element, operand.halves};
}

std::function<impl::Refused()> call_of(const bench::Row& row, bench::Dtype dtype) {
  std::vector<kernlaw::View> t;
  for (const bench::Operand& operand : row.operands) t.push_back(view_of(operand, dtype));
  const kernlaw::Shape n = shape_of(row.numbers);
  const std::string& name = row.operation;
  if (name == "sgd_update") return [=] { return impl::sgd_update(t[1], t[0], bench::rate); };
  if (name == "slice") return [=] { return impl::slice(t[0], n[0], n[1], n[2], n[3], t[1]); };
  if (name == "slice_backward")
    return [=] { return impl::slice_backward(t[0], n[0], n[1], n[2], n[3], t[1]); };
  if (name == "add") return [=] { return impl::add(t[0], t[1], t[2]); };
  if (name == "div") return [=] { return impl::div(t[0], t[1], t[2]); };
  if (name == "mul_backward") return [=] { return impl::mul_backward(t[0], t[1], t[2], t[3], t[4]); };
  if (name == "sum_axis") return [=] { return impl::sum_axis(t[0], n[0], false, t[1]); };
  if (name == "sum_all") return [=] { return impl::sum_all(t[0], t[1]); };
  if (name == "conv_bias_backward") return [=] { return impl::conv_bias_backward(t[0], n[0], t[1]); };
  if (name == "transpose") return [=] { return impl::transpose(t[0], 0, 1, t[1]); };
  if (name == "permute") return [=] { return impl::permute(t[0], n, t[1]); };
  if (name == "cat") return [=] { return impl::cat(t[0], t[1], n[0], t[2]); };
  if (name == "bmm") return [=] { return impl::bmm(t[0], t[1], t[2]); };
  if (name == "bmm_dx") return [=] { return impl::bmm_dx(t[0], t[1], t[2]); };
  if (name == "bmm_dy") return [=] { return impl::bmm_dy(t[0], t[1], t[2]); };
  throw std::invalid_argument("no such operation: " + name);
}

}  // namespace

int main(int count, char** arguments) {
  impl::set_threads(std::stoi(arguments[1]));
  const bench::Dtype dtype = bench::dtype_in(count, arguments);
  const auto prepare = [dtype](const bench::Row& row) {
    return [call = call_of(row, dtype)] {
      if (call()) throw std::invalid_argument("the call was refused");
    };
  };
  bench::serve(prepare, dtype);
}
