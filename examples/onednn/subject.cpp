// oneDNN's CPU primitives as a subject, on the case's own memory and strides. scripts/survey builds it.
#include <kernlaw/subject.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <unordered_map>

namespace {

using dnnl::algorithm;
using dnnl::memory;
using Arguments = std::unordered_map<int, memory>;

constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::data_type type_of(const kernlaw_tensor& tensor) {
  if (tensor.element == KERNLAW_FLOAT32) return memory::data_type::f32;
  return tensor.element == KERNLAW_BFLOAT16 ? memory::data_type::bf16 : memory::data_type::f16;
}

/// With leading axes of extent 1 up to `rank`, since oneDNN has no rank 0 and broadcasts only between equals.
memory tensor_named(kernlaw_call* call, const char* name, int rank = 1) {
  const kernlaw_tensor& tensor = *kernlaw_get_tensor(call, name);
  memory::dims extents(static_cast<std::size_t>(std::max(rank - tensor.rank, 0)), 1);
  memory::dims strides(extents.size(), 0);
  extents.insert(extents.end(), tensor.shape, tensor.shape + tensor.rank);
  strides.insert(strides.end(), tensor.strides, tensor.strides + tensor.rank);
  // The stride of such an axis means nothing, but oneDNN knows a layout by it.
  memory::dim dense = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (extents[axis] == 1 || tensor.cells == 0) strides[axis] = dense;
    dense = std::max(dense, strides[axis] * extents[axis]);
  }
  return {{extents, type_of(tensor), strides}, cpu(), tensor.data};
}

memory viewed_as(const memory& cells, const memory::desc& layout) {
  return {layout, cpu(), cells.get_data_handle()};
}

memory exchanged(const memory& cells, std::size_t i, std::size_t j) {
  memory::dims extents = cells.get_desc().get_dims();
  memory::dims strides = cells.get_desc().get_strides();
  std::swap(extents[i], extents[j]);
  std::swap(strides[i], strides[j]);
  return viewed_as(cells, {extents, cells.get_desc().get_data_type(), strides});
}

template <class Primitive, class... Description>
void run(const Arguments& arguments, const Description&... description) {
  dnnl::stream stream(cpu());
  Primitive(typename Primitive::primitive_desc(cpu(), description...)).execute(stream, arguments);
  stream.wait();
}

template <algorithm Kind>
void binary(kernlaw_call* call) {
  const memory out = tensor_named(call, "out");
  const memory a = tensor_named(call, "a", out.get_desc().get_ndims());
  const memory b = tensor_named(call, "b", out.get_desc().get_ndims());
  run<dnnl::binary>({{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, out}}, Kind, a.get_desc(),
                    b.get_desc(), out.get_desc());
}

template <algorithm Kind, bool OverAll>
void reduction(kernlaw_call* call) {
  const memory x = tensor_named(call, "x");
  memory::dims extents = x.get_desc().get_dims();
  for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    if (OverAll || axis == kernlaw_get_index(call, "axis")) extents[static_cast<std::size_t>(axis)] = 1;
  }
  const memory out({extents, x.get_desc().get_data_type(), memory::dims{}}, cpu(),
                   kernlaw_get_tensor(call, "out")->data);
  run<dnnl::reduction>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, out}}, Kind, x.get_desc(), out.get_desc(), 0.F,
                       0.F);
}

void transpose(kernlaw_call* call) {
  const memory x = exchanged(tensor_named(call, "x"), static_cast<std::size_t>(kernlaw_get_index(call, "i")),
                             static_cast<std::size_t>(kernlaw_get_index(call, "j")));
  const memory out = tensor_named(call, "out");
  run<dnnl::reorder>({{DNNL_ARG_FROM, x}, {DNNL_ARG_TO, out}}, x.get_desc(), cpu(), out.get_desc());
}

void cat(kernlaw_call* call) {
  const memory a = tensor_named(call, "a");
  const memory b = tensor_named(call, "b");
  const memory out = tensor_named(call, "out");
  run<dnnl::concat>({{DNNL_ARG_MULTIPLE_SRC, a}, {DNNL_ARG_MULTIPLE_SRC + 1, b}, {DNNL_ARG_DST, out}},
                    out.get_desc(), static_cast<int>(kernlaw_get_index(call, "dim")),
                    std::vector{a.get_desc(), b.get_desc()});
}

void product(const memory& left, const memory& right, const memory& out) {
  run<dnnl::matmul>({{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, out}}, left.get_desc(),
                    right.get_desc(), out.get_desc());
}

void matmul(kernlaw_call* call) {
  product(tensor_named(call, "a"), tensor_named(call, "b"), tensor_named(call, "out"));
}

void bmm(kernlaw_call* call) {
  product(tensor_named(call, "x"), tensor_named(call, "y"), tensor_named(call, "out"));
}

void bmm_dx(kernlaw_call* call) {
  product(tensor_named(call, "dz"), exchanged(tensor_named(call, "y"), 1, 2), tensor_named(call, "out"));
}

void bmm_dy(kernlaw_call* call) {
  product(exchanged(tensor_named(call, "x"), 1, 2), tensor_named(call, "dz"), tensor_named(call, "out"));
}

void linear(kernlaw_call* call) {
  const memory x = tensor_named(call, "x");
  const memory w = tensor_named(call, "w");
  const memory bias = tensor_named(call, "bias");
  const memory out = tensor_named(call, "out");
  run<dnnl::inner_product_forward>(
      {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, out}}, inference,
      x.get_desc(), w.get_desc(), bias.get_desc(), out.get_desc());
}

void conv2d(kernlaw_call* call) {
  const memory x = tensor_named(call, "x");
  const memory weight = tensor_named(call, "weight");
  const memory out = tensor_named(call, "out");
  const memory::dims strides(2, kernlaw_get_index(call, "stride"));
  const memory::dims padding(2, kernlaw_get_index(call, "padding"));
  run<dnnl::convolution_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DST, out}},
                                 inference, algorithm::convolution_direct, x.get_desc(), weight.get_desc(),
                                 out.get_desc(), strides, padding, padding);
}

template <algorithm Kind>
void softmax(kernlaw_call* call) {
  const memory x = tensor_named(call, "x");
  const memory out = tensor_named(call, "out");
  run<dnnl::softmax_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, out}}, inference, Kind, x.get_desc(),
                             out.get_desc(), 1);
}

void softmax_backward(kernlaw_call* call) {
  const memory dy = tensor_named(call, "dy");
  const memory y = tensor_named(call, "y");
  const memory dx = tensor_named(call, "dx");
  const dnnl::softmax_forward::primitive_desc forward(
      cpu(), dnnl::prop_kind::forward_training, algorithm::softmax_accurate, y.get_desc(), y.get_desc(), 1);
  run<dnnl::softmax_backward>({{DNNL_ARG_DST, y}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}},
                              algorithm::softmax_accurate, dx.get_desc(), dy.get_desc(), y.get_desc(), 1,
                              forward);
}

/// oneDNN is told only the type of the weight and the bias, and takes them to be contiguous.
template <bool IsCentred>
void norm(kernlaw_call* call) {
  using Flags = dnnl::normalization_flags;
  const memory x = tensor_named(call, "x");
  const memory out = tensor_named(call, "out");
  Arguments arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_SCALE, tensor_named(call, "w")}, {DNNL_ARG_DST, out}};
  if (IsCentred) arguments.emplace(DNNL_ARG_SHIFT, tensor_named(call, "b"));
  run<dnnl::layer_normalization_forward>(arguments, inference, x.get_desc(), out.get_desc(),
                                         x.get_desc().get_data_type(), kernlaw_get_scalar(call, "eps"),
                                         Flags::use_scale | (IsCentred ? Flags::use_shift : Flags::rms_norm));
}

template <algorithm Kind>
void eltwise(kernlaw_call* call) {
  const memory x = tensor_named(call, "x");
  const memory out = tensor_named(call, "out");
  const float swish_slope = 1;
  run<dnnl::eltwise_forward>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, out}}, inference, Kind, x.get_desc(),
                             out.get_desc(), swish_slope, 0.F);
}

/// oneDNN rejects the layouts, types and shapes for which it has no primitive.
template <void (*Kernel)(kernlaw_call*)>
int where_implemented(kernlaw_call* call) {
  try {
    Kernel(call);
    return KERNLAW_DONE;
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments) return KERNLAW_DECLINED;
    std::puts(error.what());
    return KERNLAW_FAILED;
  }
}

template <void (*Kernel)(kernlaw_call*)>
kernlaw_limits* offer(kernlaw_subject* subject, const char* operation) {
  kernlaw_limits* limits = kernlaw_offer(subject, operation, where_implemented<Kernel>);
  limits->layouts = KERNLAW_OFFSET | KERNLAW_PERMUTED | KERNLAW_STEPPED | KERNLAW_ALIASED;
  limits->validates = 0;
  // oneDNN documents that a primitive does nothing with an empty tensor.
  limits->min_extent = 1;
  return limits;
}

}  // namespace

KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT32 | KERNLAW_BFLOAT16 | KERNLAW_FLOAT16);
  offer<binary<algorithm::binary_add>>(subject, "add");
  offer<binary<algorithm::binary_sub>>(subject, "sub");
  offer<binary<algorithm::binary_mul>>(subject, "mul");
  offer<binary<algorithm::binary_div>>(subject, "div");
  offer<reduction<algorithm::reduction_sum, false>>(subject, "sum_axis");
  offer<reduction<algorithm::reduction_mean, false>>(subject, "mean_axis");
  offer<reduction<algorithm::reduction_sum, true>>(subject, "sum_all");
  offer<reduction<algorithm::reduction_mean, true>>(subject, "mean_all");
  offer<transpose>(subject, "transpose");
  offer<cat>(subject, "cat");
  offer<bmm>(subject, "bmm");
  offer<bmm_dx>(subject, "bmm_dx");
  offer<bmm_dy>(subject, "bmm_dy");
  offer<matmul>(subject, "matmul");
  offer<linear>(subject, "linear");
  offer<conv2d>(subject, "conv2d");
  offer<softmax<algorithm::softmax_accurate>>(subject, "softmax");
  offer<softmax<algorithm::softmax_log>>(subject, "log_softmax");
  offer<softmax_backward>(subject, "softmax_backward");
  offer<norm<true>>(subject, "layer_norm")->layouts = KERNLAW_OFFSET;
  offer<norm<false>>(subject, "rms_norm")->layouts = KERNLAW_OFFSET;
  offer<eltwise<algorithm::eltwise_exp>>(subject, "exp");
  offer<eltwise<algorithm::eltwise_log>>(subject, "log");
  offer<eltwise<algorithm::eltwise_tanh>>(subject, "tanh");
  offer<eltwise<algorithm::eltwise_logistic>>(subject, "sigmoid");
  offer<eltwise<algorithm::eltwise_swish>>(subject, "silu");
  offer<eltwise<algorithm::eltwise_gelu_erf>>(subject, "gelu");
  offer<eltwise<algorithm::eltwise_gelu_tanh>>(subject, "gelu_tanh");

  const dnnl::version_t& version = *dnnl::version();
  const std::string number = std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
                             std::to_string(version.patch);
  kernlaw_detail(subject, "onednn", number.c_str());
}
