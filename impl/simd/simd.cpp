// The choice of SIMD target. It is kept here, so that other users of Highway in the process keep theirs.
#include <atomic>

#include "core/text.hpp"
#include "impl/simd/block.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {
namespace {

const std::vector<const Kernels*>& best_first() {
  static const std::vector<const Kernels*> all = [] {
    std::vector<const Kernels*> found;
    for (std::int64_t left = runnable_targets(); left != 0; left &= left - 1) {
      found.push_back(&kernels_of(left & -left));
    }
    return found;
  }();
  return all;
}

std::atomic<const Kernels*>& chosen() {
  static std::atomic<const Kernels*> choice = best_first().front();
  return choice;
}

}  // namespace

const Kernels& kernels() { return *chosen(); }

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const Kernels* candidate : best_first()) names.emplace_back(candidate->target);
  return names;
}

void use_simd_target(std::string_view name) {
  for (const Kernels* candidate : best_first()) {
    if (name.empty() || name == candidate->target) {
      chosen() = candidate;
      return;
    }
  }
  throw InputError(unknown_name("SIMD target", name, simd_targets()));
}

std::string simd_target() { return kernels().target; }

}  // namespace kernlaw::impl
