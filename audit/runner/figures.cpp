// The audit's figures, in sentences and as JSON.
#include <fmt/format.h>

#include "audit/runner/audit.hpp"
#include "core/text.hpp"
#include "runner/formats/json.hpp"

namespace kernlaw {
namespace {

std::vector<std::string> idle_laws(const Audit& audit) {
  std::vector<std::string> names;
  for (const Law& law : all_laws()) {
    if (audit.faults_caught_by(law).empty()) names.push_back(law.name);
  }
  return names;
}

void add_shrinking(const Audit& audit, std::vector<std::string>& lines) {
  Index shrunk = 0;
  Index smallest = 0;
  double longest = 0;
  for (const FaultResult& result : audit.faults) {
    for (const Catch& caught : result.catches) {
      ++shrunk;
      smallest += caught.cells <= result.witness_cells ? 1 : 0;
      if (!caught.hangs) longest = std::max(longest, caught.shrink_seconds);
    }
  }
  const auto best = std::ranges::count_if(audit.faults, [](const FaultResult& r) {
    return !r.catches.empty() && r.fewest_cells() <= r.witness_cells;
  });
  lines.push_back(
      fmt::format("No larger than the smallest known witness: the best shrunk case of {} of {} faults, and "
                  "{} of all {} shrunk cases.",
                  best, audit.faults.size(), smallest, shrunk));
  lines.push_back(fmt::format("The longest shrink took {:.1f} s, hangs aside.", longest));
}

void add_formula_faults(const Audit& audit, std::vector<std::string>& lines) {
  for (const Element dtype : bit_exact_dtypes) {
    Index count = 0;
    Index by_laws = 0;
    Index by_allclose = 0;
    for (const FaultResult& result : audit.faults) {
      if (!is_formula(*result.fault->operation) || result.fault->element != dtype) continue;
      ++count;
      by_laws += result.catches.empty() ? 0 : 1;
      by_allclose += result.passes_allclose ? 0 : 1;
    }
    if (count == 0) continue;
    lines.push_back(fmt::format("Of {} faults of formulas in {}, the laws caught {}{}.", count,
                                name_of(dtype), by_laws,
                                audit.options.quick ? "" : fmt::format(" and allclose {}", by_allclose)));
  }
}

}  // namespace

Index FaultResult::fewest_cases() const {
  return catches.empty() ? 0 : std::ranges::min(catches, {}, &Catch::cases).cases;
}

std::optional<Index> FaultResult::fewest_cells() const {
  return catches.empty() ? std::nullopt : std::ranges::min(catches, {}, &Catch::cells).cells;
}

std::vector<std::string> Audit::faults_caught_by(const Law& law) const {
  std::vector<std::string> names;
  for (const FaultResult& result : faults) {
    if (std::ranges::count(result.catches, &law, &Catch::law) > 0) names.push_back(result.fault->name);
  }
  return names;
}

std::vector<std::string> Audit::summary() const {
  const auto faults_where = [&](auto holds) { return std::ranges::count_if(faults, holds); };
  Index cases = 0;
  for (const RightResult& result : right_kernels) cases += result.cases;
  std::vector<std::string> lines{
      fmt::format("The laws caught {} of {} faults, {} of which need two conditions to meet.",
                  faults_where([](const FaultResult& r) { return !r.catches.empty(); }), faults.size(),
                  faults_where([](const FaultResult& r) { return r.fault->two_conditions; })),
      fmt::format(
          "The laws passed {} of {} correct kernels, in {} cases.",
          std::ranges::count_if(right_kernels, [](const RightResult& r) { return r.false_alarms.empty(); }),
          right_kernels.size(), cases)};
  if (!dodgers.empty()) {
    lines.push_back(fmt::format("{} of {} subjects that dodge got a pass.",
                                std::ranges::count(dodgers, "", &DodgerResult::stopped_by), dodgers.size()));
  }
  add_formula_faults(*this, lines);
  if (options.quick) return lines;
  lines.push_back(fmt::format(
      "allclose caught {} of the {} faults in public operations, and passed {} of {} correct kernels.",
      faults_where([](const FaultResult& r) { return !r.fault->operation->inner && !r.passes_allclose; }),
      faults_where([](const FaultResult& r) { return !r.fault->operation->inner; }),
      std::ranges::count(right_kernels, true, &RightResult::passes_allclose), right_kernels.size()));
  add_shrinking(*this, lines);
  if (!is_whole()) return lines;
  const std::vector<std::string> idle = idle_laws(*this);
  lines.push_back(fmt::format("{} of {} laws caught a fault{}.", all_laws().size() - idle.size(),
                              all_laws().size(), idle.empty() ? "" : "; not " + join(idle, ", ")));
  return lines;
}

int Audit::exit_status() const {
  const auto is_missed = [](const FaultResult& result) { return result.catches.empty(); };
  const auto is_blamed = [](const RightResult& result) { return !result.false_alarms.empty(); };
  const bool has_fault = std::ranges::any_of(faults, is_missed) ||
                         std::ranges::any_of(right_kernels, is_blamed) ||
                         std::ranges::count(dodgers, "", &DodgerResult::stopped_by) > 0;
  return has_fault ? 1 : 0;
}

std::string audit_json(const Audit& audit) {
  Json faults = Json::array();
  for (const FaultResult& result : audit.faults) {
    const Fault& fault = *result.fault;
    Json catches = Json::array();
    for (const Catch& caught : result.catches) {
      catches.push_back({{"law", caught.law->name},
                         {"cases", caught.cases},
                         {"cells", caught.cells ? Json(*caught.cells) : Json()},
                         {"shrink_seconds", caught.shrink_seconds}});
    }
    const bool was_scored = !audit.options.quick && !fault.operation->inner;
    faults.push_back({{"name", fault.name},
                      {"operation", fault.operation->name},
                      {"says", fault.says},
                      {"two_conditions", fault.two_conditions},
                      {"permitted_by", names_of(fault.permitted_by)},
                      {"witness_cells", audit.options.quick ? Json() : Json(result.witness_cells)},
                      {"caught_by", catches},
                      {"caught_by_allclose", was_scored ? Json(!result.passes_allclose) : Json()}});
  }
  Json right_kernels = Json::array();
  for (const RightResult& result : audit.right_kernels) {
    right_kernels.push_back({{"name", result.kernel->name},
                             {"says", result.kernel->says},
                             {"needs", names_of(result.kernel->needs)},
                             {"cases", result.cases},
                             {"false_alarms", result.false_alarms},
                             {"passes_allclose", result.passes_allclose}});
  }
  Json dodgers = Json::array();
  for (const DodgerResult& result : audit.dodgers) {
    dodgers.push_back({{"name", result.dodger->name},
                       {"says", result.dodger->says},
                       {"stopped_by", result.stopped_by.empty() ? Json() : Json(result.stopped_by)}});
  }
  Json laws = Json::object();
  for (const Law& law : all_laws()) laws[law.name] = audit.faults_caught_by(law);
  return dump_json({{"format", 1},
                    {"kernlaw", KERNLAW_VERSION},
                    {"seed", audit.options.settings.seed},
                    {"allowed", names_of(audit.options.settings.allowed)},
                    {"exit_status", audit.exit_status()},
                    {"seconds", audit.seconds},
                    {"summary", audit.summary()},
                    {"faults", faults},
                    {"right_kernels", right_kernels},
                    {"dodgers", dodgers},
                    {"laws", laws}});
}

}  // namespace kernlaw
