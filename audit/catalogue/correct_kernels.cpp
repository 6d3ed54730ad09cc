#include "audit/catalogue/correct_kernels.hpp"

#include "audit/catalogue/correct/parts.hpp"
#include "audit/catalogue/formulas/entries.hpp"
#include "audit/catalogue/half/parts.hpp"
#include "core/text.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw {

const std::vector<RightKernel>& all_right_kernels() {
  static const std::vector<RightKernel> all = [] {
    using namespace right_kernels;
    RightKernels list;
    for (const auto family : {sums, products, cellwise, checks}) {
      for (RightKernel& kernel : family()) list.push_back(std::move(kernel));
    }
    for (const Element dtype : bit_exact_dtypes) {
      for (RightKernel& kernel : half::matrix_units_in(dtype)) list.push_back(std::move(kernel));
    }
    for (const Element dtype : half::types) {
      for (RightKernel& kernel : half::right_kernels_in(dtype)) list.push_back(std::move(kernel));
    }
    std::ranges::copy(formula_kernels::all_entries().right_kernels, std::back_inserter(list));
    return list;
  }();
  return all;
}

const RightKernel& right_kernel_named(std::string_view name) {
  std::vector<std::string> names;
  for (const RightKernel& kernel : all_right_kernels()) {
    if (kernel.name == name) return kernel;
    names.push_back(kernel.name);
  }
  throw InputError(unknown_name("correct kernel", name, names));
}

std::unique_ptr<KernelSubject> subject_with(const RightKernel& kernel) {
  std::unique_ptr<KernelSubject> subject = impl::subject();
  subject->info().is_ours = false;
  subject->info().elements = {kernel.element};
  subject->offer(*kernel.operation, kernel.kernel, kernel.limits);
  return subject;
}

}  // namespace kernlaw
