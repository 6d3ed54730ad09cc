#include "subjects/catalogue/correct_kernels.hpp"

#include "kernlaw/impl.hpp"
#include "subjects/catalogue/correct/parts.hpp"

namespace kernlaw {

const std::vector<RightKernel>& all_right_kernels() {
  static const std::vector<RightKernel> all = [] {
    using namespace right_kernels;
    RightKernels list;
    for (const auto family : {sums, products, cellwise, checks}) {
      for (RightKernel& kernel : family()) list.push_back(std::move(kernel));
    }
    return list;
  }();
  return all;
}

std::unique_ptr<KernelSubject> subject_with(const RightKernel& kernel) {
  std::unique_ptr<KernelSubject> subject = impl::subject();
  subject->info().is_ours = false;
  subject->offer(*kernel.operation, kernel.kernel);
  return subject;
}

}  // namespace kernlaw
