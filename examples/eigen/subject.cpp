// Eigen's dense matrices and arrays as a subject. Each kernel is the expression that a user of Eigen would
// write, on row-major maps. Eigen checks arguments only by assertion, so all are offered as raw kernels.
#include <kernlaw/subject.h>

#include <Eigen/Core>
#include <functional>
#include <string>

namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// All the cells of a tensor, whatever its rank.
Eigen::Map<Eigen::ArrayXf> cells(kernlaw_call* call, const char* name) {
  const kernlaw_tensor* tensor = kernlaw_get_tensor(call, name);
  return {static_cast<float*>(tensor->data), tensor->cells};
}

/// A tensor of rank 2, or one matrix of a tensor of rank 3.
Eigen::Map<Matrix> matrix(kernlaw_call* call, const char* name, int64_t batch = 0) {
  const kernlaw_tensor* tensor = kernlaw_get_tensor(call, name);
  const int64_t rows = tensor->shape[tensor->rank - 2];
  const int64_t columns = tensor->shape[tensor->rank - 1];
  return {static_cast<float*>(tensor->data) + batch * rows * columns, rows, columns};
}

int64_t batches(kernlaw_call* call) {
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  return out->cells == 0 ? 0 : out->shape[0];
}

template <class Operator>
int elementwise(kernlaw_call* call) {
  cells(call, "out") = Operator()(cells(call, "a"), cells(call, "b"));
  return KERNLAW_DONE;
}

int sgd_update(kernlaw_call* call) {
  cells(call, "p") -= kernlaw_get_scalar(call, "lr") * cells(call, "g");
  return KERNLAW_DONE;
}

int sum_all(kernlaw_call* call) {
  cells(call, "out")[0] = cells(call, "x").sum();
  return KERNLAW_DONE;
}

int mean_all(kernlaw_call* call) {
  cells(call, "out")[0] = cells(call, "x").mean();
  return KERNLAW_DONE;
}

// An axis past the rank is valid for these two, but Eigen has no way to name one.

int sum_axis(kernlaw_call* call) {
  const int64_t axis = kernlaw_get_index(call, "axis");
  if (axis > 1) return KERNLAW_DECLINED;
  if (axis == 0) {
    cells(call, "out") = matrix(call, "x").colwise().sum().transpose();
  } else {
    cells(call, "out") = matrix(call, "x").rowwise().sum();
  }
  return KERNLAW_DONE;
}

int mean_axis(kernlaw_call* call) {
  const int64_t axis = kernlaw_get_index(call, "axis");
  if (axis > 1) return KERNLAW_DECLINED;
  if (axis == 0) {
    cells(call, "out") = matrix(call, "x").colwise().mean().transpose();
  } else {
    cells(call, "out") = matrix(call, "x").rowwise().mean();
  }
  return KERNLAW_DONE;
}

int transpose(kernlaw_call* call) {
  if (kernlaw_get_index(call, "i") == kernlaw_get_index(call, "j")) {
    matrix(call, "out") = matrix(call, "x");
  } else {
    matrix(call, "out") = matrix(call, "x").transpose();
  }
  return KERNLAW_DONE;
}

int bmm(kernlaw_call* call) {
  for (int64_t b = 0; b < batches(call); ++b)
    matrix(call, "out", b).noalias() = matrix(call, "x", b) * matrix(call, "y", b);
  return KERNLAW_DONE;
}

int bmm_dx(kernlaw_call* call) {
  for (int64_t b = 0; b < batches(call); ++b)
    matrix(call, "out", b).noalias() = matrix(call, "dz", b) * matrix(call, "y", b).transpose();
  return KERNLAW_DONE;
}

int bmm_dy(kernlaw_call* call) {
  for (int64_t b = 0; b < batches(call); ++b)
    matrix(call, "out", b).noalias() = matrix(call, "x", b).transpose() * matrix(call, "dz", b);
  return KERNLAW_DONE;
}

}  // namespace

KERNLAW_SUBJECT(subject) {
  const auto offer = [&](const char* operation, kernlaw_kernel kernel) {
    kernlaw_limits* limits = kernlaw_offer(subject, operation, kernel);
    limits->layouts = KERNLAW_CONTIGUOUS | KERNLAW_OFFSET | KERNLAW_ALIASED;
    limits->validates = 0;
    return limits;
  };
  constexpr uint32_t matrices = 1U << 2U;
  offer("add", elementwise<std::plus<>>)->same_shape = 1;
  offer("sub", elementwise<std::minus<>>)->same_shape = 1;
  offer("mul", elementwise<std::multiplies<>>)->same_shape = 1;
  offer("div", elementwise<std::divides<>>)->same_shape = 1;
  offer("sgd_update", sgd_update)->same_shape = 1;
  offer("sum_all", sum_all);
  offer("sum_axis", sum_axis)->ranks = matrices;
  // Eigen asserts that a mean has something to take.
  offer("mean_all", mean_all)->min_extent = 1;
  kernlaw_limits* means = offer("mean_axis", mean_axis);
  means->ranks = matrices;
  means->min_extent = 1;
  offer("transpose", transpose)->ranks = matrices;
  offer("bmm", bmm);
  offer("bmm_dx", bmm_dx);
  offer("bmm_dy", bmm_dy);

  const std::string version = std::to_string(EIGEN_WORLD_VERSION) + "." +
                              std::to_string(EIGEN_MAJOR_VERSION) + "." + std::to_string(EIGEN_MINOR_VERSION);
  kernlaw_detail(subject, "library", ("Eigen " + version).c_str());
  kernlaw_detail(subject, "simd", Eigen::SimdInstructionSetsInUse());
  kernlaw_detail(subject, "threads", std::to_string(Eigen::nbThreads()).c_str());
  kernlaw_detail(subject, "compiler", __VERSION__);
}
