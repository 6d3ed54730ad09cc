#include "laws/engine/reach.hpp"

#include <fmt/format.h>

#include <mutex>

#include "core/advice.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "laws/engine/property.hpp"

namespace kernlaw {
namespace {

enum class Reach : std::uint8_t { no_call, trivial_calls, substantial_calls };

/// Samples the cases that a run would draw, so that it never counts on a call that no run makes.
Reach reach_of(const Law& cells_law, const Limits& limits, Element dtype) {
  constexpr Index most_cases = 400;
  constexpr Index most_misses = 48;
  constexpr Index most_drawn_cells = Index{1} << 24;
  const Property property(cells_law, {.offers = {{cells_law.cases.operation, limits}}, .elements = {dtype}},
                          max_cells, promise::none, dtype);
  Reach reach = Reach::no_call;
  Index cells = 0;
  for (Index number = 0; number < most_cases && cells < most_drawn_cells; ++number) {
    if (reach == Reach::no_call && number == most_misses) break;
    const gen::Case call = property.case_at(1, number);
    if (!call) continue;
    if (is_substantial(*call, oracle::model_of(*call))) return Reach::substantial_calls;
    reach = Reach::trivial_calls;
    cells += largest_argument(*call);
  }
  return reach;
}

/// The limits without any one of which there would be calls, by their names in a subject's declaration.
std::vector<std::string> limits_at_fault(const Law& cells_law, const Limits& limits, Element dtype) {
  std::vector<std::string> names;
  const auto try_without = [&](const std::string& name, auto member) {
    Limits wider = limits;
    wider.*member = Limits{}.*member;
    if (wider != limits && reach_of(cells_law, wider, dtype) != Reach::no_call) names.emplace_back(name);
  };
  try_without("ranks", &Limits::ranks);
  try_without("min_extent", &Limits::min_extent);
  try_without("max_extent", &Limits::max_extent);
  try_without("multiple_of", &Limits::multiples);
  try_without("same_shape", &Limits::same_shape);
  try_without("axes", &Limits::axes);
  try_without("max_index", &Limits::max_index);
  try_without(advise("set"), &Limits::fixed);
  return names;
}

/// Caches reach_of, since each law of an operation asks for it.
Reach remembered_reach(const Law& cells_law, const Limits& limits, Element dtype) {
  static std::mutex mutex;
  static std::map<const Law*, std::pair<Limits, Reach>> latest;
  const std::lock_guard lock(mutex);
  const auto found = latest.find(&cells_law);
  if (found != latest.end() && found->second.first == limits) return found->second.second;
  return (latest[&cells_law] = {limits, reach_of(cells_law, limits, dtype)}).second;
}

}  // namespace

bool is_confined(const Operation& operation, const Limits& limits, Element dtype) {
  if (operation.inner || limits == Limits{}) return false;
  const auto law = std::ranges::find(all_laws(), std::string(operation.name) + "_cells", &Law::name);
  if (law == all_laws().end() || law->cases.operation != &operation) return false;
  // Only a reference may take one type and not another.
  if (formulas::reference_of(operation) == nullptr) dtype = default_dtype;
  const Reach reach = remembered_reach(*law, limits, dtype);
  if (reach != Reach::no_call) return reach == Reach::trivial_calls;
  const std::vector<std::string> names = limits_at_fault(*law, limits, dtype);
  throw InputError(fmt::format(
      "no call of {} is within its limits ({}){}\n  {}", operation.name, join(describe(limits), "; "),
      names.empty() ? "" : "; change " + join(names, " or "), show(signature_of(operation))));
}

}  // namespace kernlaw
