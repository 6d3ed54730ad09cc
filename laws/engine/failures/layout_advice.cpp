#include "laws/engine/failures/layout_advice.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"

namespace kernlaw {
namespace {

/// The width of a GPU's vector loads.
constexpr Index vector_bytes = 16;

Call with_aligned_starts(Call call) {
  for_each_tensor(call, [](Tensor& tensor, bool) { tensor.layout.offset = 0; });
  for (Layout& result : call.arrangement.results) result.offset = 0;
  if (call.arrangement.fence)
    call.arrangement.fence->alignment = static_cast<std::uint16_t>(aligned_cells(element_of(call)));
  return call;
}

bool has_misaligned_start(const Call& call) {
  const Index cell_bytes = dtype_of(element_of(call)).bytes;
  bool found = call.arrangement.fence && call.arrangement.fence->alignment * cell_bytes < vector_bytes;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    found = found || tensor.layout.offset * dtype_of(tensor.element).bytes % vector_bytes != 0;
  });
  return found || std::ranges::any_of(call.arrangement.results, [&](const Layout& result) {
           return result.offset * cell_bytes % vector_bytes != 0;
         });
}

}  // namespace

std::string layout_advice(const Counterexample& example, const Trial& passes) {
  const Call& input = example.input;
  const FailureKind kind = example.failure.kind;
  // No contract lets a kernel reach outside its tensors.
  if (input.arrangement.fence && kind == FailureKind::stray_write) return "";
  const gen::Traits traits = gen::traits_of(input);
  if ((traits & gen::trait::far_stride) != 0) {
    return "An offset here passes 2^31, so look for one that is formed in 32 bits. If no tensor will be that "
           "large, declare max_index=2147483647.";
  }
  if (has_misaligned_start(input)) {
    const std::optional<bool> is_right = passes(with_aligned_starts(input));
    const char* remedy =
        "If the kernel needs aligned tensors, declare alignment=16. A contiguous() keeps a misaligned start.";
    if (is_right == true) return fmt::format("It passes on aligned copies. {}", remedy);
    if (!is_right || kind == FailureKind::crash)
      return fmt::format("A tensor here starts off a multiple of 16 bytes. {}", remedy);
  }
  Call contiguous = input;
  for_each_tensor(contiguous, [](Tensor& tensor, bool) { tensor.layout = {}; });
  if (contiguous == input || passes(contiguous) != true) return "";
  return "It passes on contiguous copies. If the kernel is not meant for such views, name those that it "
         "takes, as in layouts=[\"contiguous\"].";
}

}  // namespace kernlaw
