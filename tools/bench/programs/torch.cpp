// libtorch as a contestant. Every result and temporary is allocated before the timing.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/div.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/sum.h>
#include <c10/core/InferenceMode.h>

#include "contestant.hpp"

namespace {

at::ScalarType scalar_type(bench::Dtype dtype) {
  if (dtype == bench::Dtype::float32) return at::kFloat;
  return dtype == bench::Dtype::bfloat16 ? at::kBFloat16 : at::kHalf;
}

bench::Work prepare(const bench::Row& row, at::ScalarType type) {
  std::vector<at::Tensor> t;
  for (const bench::Operand& operand : row.operands)
    t.push_back(at::from_blob(operand.data, operand.shape, type));
  const bench::Numbers& n = row.numbers;
  const std::string& name = row.operation;
  at::Tensor out = t.back();
  const auto copy = [&](const at::Tensor& view) { return [=] { out.copy_(view); }; };
  const auto product = [&](const at::Tensor& x, const at::Tensor& y) {
    return [=]() mutable { at::bmm_out(out, x, y); };
  };
  const auto sum = [&](const bench::Numbers& axes) {
    return [=]() mutable { at::sum_out(out, t[0], axes); };
  };

  if (name == "sgd_update") return [=] { out.add_(t[0], -bench::rate); };
  if (name == "slice") return copy(t[0].slice(n[0], n[1], n[2], n[3]));
  if (name == "slice_backward") {
    const at::Tensor picked = out.slice(n[0], n[1], n[2], n[3]);
    std::vector<at::Tensor> blanks{out};
    if (n[3] == 1) blanks = {out.slice(n[0], 0, n[1]), out.slice(n[0], n[2])};
    return [=] {
      for (const at::Tensor& blank : blanks) blank.zero_();
      picked.copy_(t[0]);
    };
  }
  if (name == "add") return [=]() mutable { at::add_out(out, t[0], t[1]); };
  if (name == "div") return [=]() mutable { at::div_out(out, t[0], t[1]); };
  if (name == "mul_backward") {
    return [=, terms = at::empty_like(t[0]), sums = at::empty_like(out)]() mutable {
      t[3].addcmul_(t[0], t[2]);
      out.add_(at::sum_out(sums, at::mul_out(terms, t[0], t[1]), at::IntArrayRef{0}));
    };
  }
  if (name == "sum_axis") return sum(n);
  if (name == "sum_all") return sum({0, 1});
  if (name == "conv_bias_backward") return sum({0, 2, 3});
  if (name == "transpose") return copy(t[0].t());
  if (name == "permute") return copy(t[0].permute(n));
  if (name == "cat") return [=]() mutable { at::cat_out(out, {t[0], t[1]}, n[0]); };
  if (name == "bmm") return product(t[0], t[1]);
  if (name == "bmm_dx") return product(t[0], t[1].transpose(1, 2));
  if (name == "bmm_dy") return product(t[0].transpose(1, 2), t[1]);
  throw std::invalid_argument("no such operation: " + name);
}

}  // namespace

int main(int count, char** arguments) {
  at::set_num_threads(std::stoi(arguments[1]));
  const c10::InferenceMode no_autograd;
  const bench::Dtype dtype = bench::dtype_in(count, arguments);
  bench::serve([&](const bench::Row& row) { return prepare(row, scalar_type(dtype)); }, dtype);
}
