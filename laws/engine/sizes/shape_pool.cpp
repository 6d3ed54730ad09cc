#include "laws/engine/sizes/shape_pool.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "core/repeats.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

constexpr Index drawn_candidates = 1000;
constexpr Index fewest_candidates = 24;
constexpr Index most_small_cells = 4096;
constexpr Index kinds_of_values = 6;
constexpr Index most_pooled_cost = Index{1} << 23;

/// The call's text, with every cell and scalar left out.
std::string key_of(const Call& call) {
  if (!call.arrangement.repeats.empty()) return key_of(whole_outline(call));
  std::string key;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    key += show(Tensor{tensor.shape, {}, tensor.layout});
    // A view starts elsewhere than a tensor of its own with the same strides.
    key += fmt::format("{} {}", static_cast<int>(tensor.layout.overlap), tensor.layout.shifted_axis);
  });
  for (const Value& value : call.arguments) {
    if (const auto* index = std::get_if<Index>(&value)) key += fmt::format(" {}", *index);
    if (const auto* shape = std::get_if<Shape>(&value)) key += show(*shape);
    if (const auto* ids = std::get_if<Ids>(&value)) {
      for (const Index id : *ids) key += fmt::format(" {}", id);
    }
  }
  // A fence may move its tensor to an address of another alignment.
  if (const std::optional<Fence>& fence = call.arrangement.fence;
      fence && fence->alignment < aligned_cells(element_of(call)))
    key += fmt::format(" fence {} {}", fence->tensor, fence->after);
  for (const Layout& layout : call.arrangement.results)
    key += show(Tensor{Shape::filled(max_rank, 2), {}, layout});
  return key;
}

struct Candidate {
  std::string key;
  std::vector<std::string> classes;
};

/// Classes of size that are coarse enough for a few dozen shapes to cover.
Candidate candidate_of(const Call& call, Classes classes, const gen::Geometry& geometry) {
  Candidate candidate{key_of(call)};
  for (classes &= ~Classes{gen::trait::words}; classes != 0; classes &= classes - 1)
    candidate.classes.push_back(std::to_string(std::countr_zero(classes)));
  const gen::Extents extents = geometry.extents_of(call);
  if (gen::volume(extents) == 0) return candidate;
  candidate.classes.push_back(fmt::format("rank {}", extents.size()));
  candidate.classes.push_back(fmt::format("4^{} cells", std::bit_width(geometry.cells(extents)) / 2));
  const gen::Extents named = geometry.by_name(extents);
  for (std::size_t i = 0; i < named.size(); ++i) {
    candidate.classes.push_back(fmt::format("axis {} of 8^{}", i, (std::bit_width(named[i]) + 1) / 3));
    if (named[i] > 16)
      candidate.classes.push_back(fmt::format("axis {} {}", i,
                                              named[i] % 64 == 0  ? "in tiles"
                                              : named[i] % 8 == 0 ? "aligned"
                                                                  : "ragged"));
    for (const Index past : {1, 128, 512}) {
      for (std::size_t j = 0; j < i; ++j) {
        if (std::min(named[i], named[j]) > past)
          candidate.classes.push_back(fmt::format("{} and {} past {}", i, j, past));
        if (past == 1 && std::min(named[i], named[j]) > 1 && named[i] != named[j])
          candidate.classes.push_back(fmt::format("{} and {} differ", i, j));
      }
    }
  }
  return candidate;
}

/// Greedy set cover: adds the candidate with the most new classes until the pool has `size` keys. Returns the
/// indices of those chosen.
std::vector<std::size_t> choose(const std::vector<Candidate>& candidates, Index size, ShapePool& pool) {
  std::vector<std::size_t> chosen;
  std::unordered_map<std::string_view, int> covered;
  while (pool.keys.size() < size) {
    std::optional<std::size_t> best;
    double best_gain = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      double gain = 0;
      // A covered class is worth far less than a new one, but breaks ties once all are covered.
      for (const std::string& name : candidates[i].classes)
        gain += covered[name] == 0 ? 1 : 0.01 / covered[name];
      if ((best && gain <= best_gain) || pool.keys.contains(candidates[i].key)) continue;
      best = i;
      best_gain = gain;
    }
    if (!best) break;
    chosen.push_back(*best);
    pool.keys.insert(candidates[*best].key);
    for (const std::string& name : candidates[*best].classes) ++covered[name];
  }
  return chosen;
}

/// The drawn cases of one law, from which a pool takes its small ones.
class SmallCalls {
 public:
  SmallCalls(const Property& property, std::uint64_t seed, Index most) {
    const gen::Geometry geometry(*property.law().cases.operation);
    for (Index number = 0; number < drawn_candidates; ++number) {
      gen::Case call = property.case_at(seed, number);
      // A larger case is kept while there are too few, since the limits may allow no small one.
      const bool has_enough = calls_.size() >= std::max(most, fewest_candidates);
      if (!call || (has_enough && geometry.cells(geometry.extents_of(*call)) > most_small_cells)) continue;
      candidates_.push_back(candidate_of(*call, classes_of(property.law(), *call), geometry));
      calls_.push_back(std::move(call));
    }
  }

  /// Adds calls that are `wanted`, until the pool has `size` keys.
  void add_to(ShapePool& pool, Index size, const gen::Predicate& wanted = {}) const {
    std::vector<Candidate> candidates;
    std::vector<const Call*> calls;
    for (std::size_t i = 0; i < calls_.size() && pool.keys.size() < size; ++i) {
      if (wanted && !wanted(*calls_[i])) continue;
      candidates.push_back(candidates_[i]);
      calls.push_back(calls_[i].get());
    }
    for (const std::size_t i : choose(candidates, size, pool)) pool.small.push_back(*calls[i]);
  }

 private:
  std::vector<gen::Case> calls_;
  std::vector<Candidate> candidates_;
};

/// Contiguous tensors, with enough cells for a fault to show.
bool is_ordinary(const Call& call) {
  bool is_contiguous = call.arrangement.results.empty() && !call.arrangement.reuse;
  for_each_tensor(
      call, [&](const Tensor& tensor, bool) { is_contiguous = is_contiguous && tensor.layout == Layout{}; });
  return is_contiguous && is_substantial(call, oracle::model_of(call));
}

/// The ordinary calls come first, and then one of each layout that the user named.
void add_first_calls(const SmallCalls& calls, const Property& property, std::uint64_t seed, Index most,
                     ShapePool& pool) {
  Classes named = property.named_layouts(seed);
  const Index room = most - std::min<Index>(most, pool.keys.size() + std::popcount(named));
  calls.add_to(pool,
               std::min(most, pool.keys.size() + std::clamp<Index>(room, 1, std::max<Index>(2, most / 5))),
               is_ordinary);
  for (; named != 0; named &= named - 1) {
    const auto has_layout = [&](const Call& call) {
      return (gen::layouts_that_show(call) >> std::countr_zero(named) & 1U) != 0;
    };
    if (std::ranges::none_of(pool.small, has_layout))
      calls.add_to(pool, std::min<Index>(most, pool.keys.size() + 1), has_layout);
  }
}

void add_large(const SizedCases& sized, Index size, ShapePool& pool) {
  std::vector<Candidate> candidates;
  std::vector<const gen::PlannedCase*> cases;
  for (const gen::PlannedCase& planned : sized.plan()) {
    if (planned.cost > most_pooled_cost && !gen::is_users_shape(planned.target.size_class)) continue;
    cases.push_back(&planned);
    const Call call = sized.planner().outline(planned);
    Candidate& candidate =
        candidates.emplace_back(candidate_of(call, gen::traits_of(call), sized.planner().geometry()));
    // Each of the user's shapes comes before anything else, and contiguous first.
    if (gen::is_users_shape(planned.target.size_class) && planned.target.layouts == 0)
      candidate.classes.insert(candidate.classes.end(), 64, planned.target.size_class);
    // Compiled kernels are the ones that form their offsets in 32 bits, and mostly those of rows.
    if (const auto& far = planned.target.far; far && far->axis == 0)
      candidate.classes.insert(candidate.classes.end(), 6, fmt::format("far {}", far->tensor));
  }
  for (const std::size_t i : choose(candidates, size, pool)) {
    for (Index values = 0; values < kinds_of_values; ++values)
      pool.large.emplace_back(*cases[i]).target.values = static_cast<gen::Values>(values);
  }
}

}  // namespace

void ShapePools::add(const Operation& operation, Index most) {
  const std::string name(operation.name);
  if (std::ranges::count(subject_.elements, element_) == 0 || operation.inner ||
      law_named(name + "_cells").sizes == gen::SizeDepth::none)
    return;
  ShapePool& pool = pools_[&operation];
  const Property valid(law_named(name + "_cells"), subject_, most_cells_, promise::none, element_);
  add_large(SizedCases(valid, seed_, {.rounds = 0}, shapes_),
            std::min(most, std::max<Index>(shapes_.size(), most / 4)), pool);
  const SmallCalls small(valid, seed_, most);
  add_first_calls(small, valid, seed_, most, pool);
  const SizedCases sized(valid, seed_, {.takes_far_strides = takes_far_strides(subject_)});
  add_large(sized, pool.keys.size() + (most - pool.keys.size()) * 3 / 5, pool);
  std::ranges::stable_sort(pool.large, {}, &gen::PlannedCase::cost);

  const auto refusals = std::ranges::find(all_laws(), name + "_refusals", &Law::name);
  if (refusals != all_laws().end() && subject_.offers.at(&operation).validates)
    SmallCalls(Property(*refusals, subject_, most_cells_, promise::none, element_), seed_, most)
        .add_to(pool, pool.keys.size() + (most - pool.keys.size()) / 4);
  small.add_to(pool, most);
}

void ShapePools::add_every_operation(Index most) {
  for (const auto& [operation, limits] : subject_.offers) add(*operation, most);
}

const ShapePool* ShapePools::of(const Operation* operation) const {
  const auto found = pools_.find(operation);
  return found == pools_.end() ? nullptr : &found->second;
}

bool ShapePools::hold(const Call& call) const {
  const ShapePool* pool = of(call.operation);
  return pool == nullptr || pool->keys.contains(key_of(call));
}

}  // namespace kernlaw
