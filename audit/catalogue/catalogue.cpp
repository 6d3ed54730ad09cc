#include "audit/catalogue/catalogue.hpp"

#include "audit/catalogue/formulas/entries.hpp"
#include "audit/catalogue/half/parts.hpp"
#include "core/text.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw {
namespace {

class FaultySubject : public KernelSubject {
 public:
  explicit FaultySubject(Fault fault) : fault_(std::move(fault)) {
    info() = right_->info();
    info().is_ours = false;
    info().elements = {fault_.element};
    for (const auto& [operation, limits] : right_->info().offers) {
      offer(
          *operation, [this](const Invocation& call) { return right_->run(call); }, limits);
    }
    offer(*fault_.operation, fault_.kernel, fault_.limits);
  }

  void restart() override { offer(*fault_.operation, fault_.kernel, fault_.limits); }

 private:
  std::unique_ptr<KernelSubject> right_ = impl::subject();
  Fault fault_;
};

}  // namespace

const std::vector<Fault>& all_faults() {
  static const std::vector<Fault> all = [] {
    using namespace faults;
    Faults list;
    for (const auto family :
         {slice_faults, sgd_faults, adam_faults, broadcasting_faults, reduction_faults, rearranging_faults,
          bmm_faults, bias_faults, sibling_faults, fast_path_faults, inner_faults, process_faults,
          cell_count_faults, long_sum_faults, tile_faults, stale_faults, view_faults, stray_faults}) {
      for (Fault& fault : family()) list.push_back(std::move(fault));
    }
    for (const Element element : half::types) {
      for (Fault& fault : half::faults_in(element)) list.push_back(std::move(fault));
    }
    std::ranges::copy(formula_kernels::all_entries().faults, std::back_inserter(list));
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
  return std::make_unique<FaultySubject>(fault);
}

}  // namespace kernlaw
