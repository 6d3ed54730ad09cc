#include "laws/engine/failures/device_advice.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "generators/sizes/geometry.hpp"

namespace kernlaw {
namespace {

struct PrecisionFlag {
  std::string_view name;
  Element element;
  Freedoms takes;
  std::string_view effect;
};

constexpr std::array<PrecisionFlag, 5> precision_flags{{
    {"cuda.matmul.allow_tf32", Element::float32, freedom::tf32,
     "cuBLAS round the factors of a product to tf32"},
    {"cudnn.allow_tf32", Element::float32, freedom::tf32, "cuDNN round the factors of a convolution to tf32"},
    {"cuda.matmul.allow_bf16_reduced_precision_reduction", Element::bfloat16, freedom::half_sums,
     "cuBLAS keep partial sums in bfloat16"},
    {"cuda.matmul.allow_fp16_reduced_precision_reduction", Element::float16, freedom::half_sums,
     "cuBLAS keep partial sums in float16"},
    {"cuda.matmul.allow_fp16_accumulation", Element::float16, freedom::half_sums, "cuBLAS add in float16"},
}};

bool is_set(const SubjectInfo& subject, const PrecisionFlag& flag) {
  const auto found = subject.details.find(fmt::format("torch.backends.{}", flag.name));
  return found != subject.details.end() && found->second == "True";
}

}  // namespace

std::string device_advice(const SubjectInfo& subject, const Counterexample& example) {
  if (example.failure.kind != FailureKind::wrong_value) return "";
  const Operation& operation = *example.input.operation;
  std::vector<std::string> lines;
  if (subject.details.contains("device") && !operation.inner) {
    // A few roundings of partial sums may be too slight for a freedom to be named, and still be inaccurate.
    const bool is_slight = (example.failure.excess > 0 || example.failure.is_near_miss) &&
                           !gen::Geometry(operation).products().empty();
    for (const PrecisionFlag& flag : precision_flags) {
      const bool is_named =
          (example.cause.permitted_by &
           (flag.takes | (flag.takes == freedom::half_sums ? freedom::half_steps : 0))) != 0;
      if (flag.element != example.element || !is_set(subject, flag) || !(is_named || is_slight)) continue;
      lines.push_back(
          fmt::format("torch.backends.{} is True, which lets {}. If the kernel calls it, try False.",
                      flag.name, flag.effect));
    }
  }
  const auto is_updated = [](const Parameter& parameter) { return parameter.kind == Kind::updated; };
  const auto updated = std::ranges::find_if(operation.parameters, is_updated);
  if (subject.details.contains("triton") && updated != operation.parameters.end() &&
      !example.cause.is_permitted()) {
    lines.push_back(
        fmt::format("triton.autotune calls a kernel several times, and this one updates {} in place. If it "
                    "is tuned, list that tensor in restore_value.",
                    label_of(operation, updated->name)));
  }
  return join(lines, "\n");
}

}  // namespace kernlaw
