#include "subjects/catalogue.hpp"

#include "core/text.hpp"
#include "kernlaw/impl.hpp"
#include "subjects/faults/parts.hpp"

namespace kernlaw {

const std::vector<Fault>& all_faults() {
  static const std::vector<Fault> all = [] {
    using namespace faults;
    Faults list;
    for (const auto family : {slice_faults, sgd_faults}) {
      for (Fault& fault : family()) list.push_back(std::move(fault));
    }
    return list;
  }();
  return all;
}

const Fault& fault_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Fault& fault : all_faults()) {
    if (fault.name == name) return fault;
    names.push_back(fault.name);
  }
  throw InputError(unknown_name("fault", name, names));
}

std::unique_ptr<KernelSubject> subject_with(const Fault& fault) {
  std::unique_ptr<KernelSubject> subject = impl::subject();
  subject->info().is_ours = false;
  subject->offer(*fault.operation, fault.kernel);
  return subject;
}

}  // namespace kernlaw
