// The table of kernels, compiled once for each SIMD target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/simd/kernels.cpp"
#include <hwy/foreach_target.h>

#include "impl/simd/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace kernlaw::impl::HWY_NAMESPACE {

const Kernels* kernel_table() {
  constexpr int64_t registers = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3) ? 32 : 16;
  static const Kernels table{hwy::TargetName(HWY_TARGET),
                             {registers, lanes(hn::ScalableTag<float>())},
                             convert_block,
                             spread_block,
                             join_rows,
                             descend_block,
                             combine_block,
                             divide_block,
                             fold_block,
                             fold_pair_block,
                             multiply_block};
  return &table;
}

}  // namespace kernlaw::impl::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kernlaw::impl {

HWY_EXPORT(kernel_table);

std::int64_t runnable_targets() { return (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; }

const Kernels& kernels_of(std::int64_t target) {
  if (target == HWY_STATIC_TARGET) return *HWY_STATIC_DISPATCH(kernel_table)();
  hwy::ChosenTarget choice;
  choice.Update(target);
  return *HWY_DISPATCH_TABLE(kernel_table)[choice.GetIndex()]();
}

}  // namespace kernlaw::impl
#endif
