#include "laws/engine/sizes/shape_pool.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace kernlaw {
namespace {

constexpr Index drawn_candidates = 1000;
constexpr Index most_small_cells = 4096;
constexpr Index kinds_of_values = 6;

/// The call's text, with every cell and scalar left out.
std::string key_of(const Call& call) {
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
  const Shape extents = geometry.extents_of(call);
  if (cell_count(extents) == 0) return candidate;
  candidate.classes.push_back(fmt::format("rank {}", extents.size()));
  candidate.classes.push_back(fmt::format("4^{} cells", std::bit_width(geometry.cells(extents)) / 2));
  const Shape named = geometry.by_name(extents);
  for (std::size_t i = 0; i < named.size(); ++i) {
    candidate.classes.push_back(fmt::format("axis {} of 8^{}", i, (std::bit_width(named[i]) + 1) / 3));
    for (const Index past : {1, 128, 512}) {
      for (std::size_t j = 0; j < i; ++j) {
        if (std::min(named[i], named[j]) > past)
          candidate.classes.push_back(fmt::format("{} and {} past {}", i, j, past));
      }
    }
  }
  return candidate;
}

/// Adds the candidate with the most new classes, again and again, until the pool has `size` keys. Gives their
/// places.
std::vector<std::size_t> choose(const std::vector<Candidate>& candidates, Index size, ShapePool& pool) {
  std::vector<std::size_t> chosen;
  std::map<std::string_view, int> covered;
  while (pool.keys.size() < size) {
    std::optional<std::size_t> best;
    double best_gain = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      double gain = 0;
      // A class that is covered is worth far less, but still decides once all are.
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

void add_small(const Property& property, std::uint64_t seed, Index size, ShapePool& pool) {
  const gen::Geometry geometry(*property.law().cases.operation);
  std::vector<gen::Case> calls;
  std::vector<Candidate> candidates;
  for (Index number = 0; number < drawn_candidates && pool.keys.size() < size; ++number) {
    gen::Case call = property.case_at(seed, number);
    // Limits may leave nothing small.
    if (!call || (calls.size() >= size && geometry.cells(geometry.extents_of(*call)) > most_small_cells))
      continue;
    candidates.push_back(candidate_of(*call, classes_of(property.law(), *call), geometry));
    calls.push_back(std::move(call));
  }
  for (const std::size_t i : choose(candidates, size, pool)) pool.small.push_back(*calls[i]);
}

void add_large(const SizedCases& sized, Index size, ShapePool& pool) {
  std::vector<Candidate> candidates;
  for (const gen::PlannedCase& planned : sized.plan()) {
    const Call call = sized.planner().outline(planned);
    Candidate& candidate =
        candidates.emplace_back(candidate_of(call, gen::traits_of(call), sized.planner().geometry()));
    // Each of the user's shapes comes before anything else, and contiguous first.
    if (planned.wish.size_class.starts_with("--shape") && planned.wish.target.layouts == 0)
      candidate.classes.insert(candidate.classes.end(), 64, planned.wish.size_class);
  }
  for (const std::size_t i : choose(candidates, size, pool)) {
    for (Index values = 0; values < kinds_of_values; ++values)
      pool.large.emplace_back(sized.plan()[i]).wish.values = static_cast<gen::Values>(values);
  }
}

}  // namespace

ShapePools::ShapePools(const SubjectInfo& subject, Index most, std::uint64_t seed, Index most_cells,
                       const UsersShapes& shapes, Element element) {
  if (std::ranges::count(subject.elements, element) == 0) return;
  for (const auto& [operation, limits] : subject.offers) {
    const std::string name(operation->name);
    if (operation->inner || law_named(name + "_cells").sizes == gen::SizeDepth::none) continue;
    ShapePool& pool = pools_[operation];
    const Property valid(law_named(name + "_cells"), subject, most_cells, promise::none, element);
    add_large(SizedCases(valid, seed, 0, shapes), std::min(most, std::max<Index>(shapes.size(), most / 4)),
              pool);
    const SizedCases sized(valid, seed, 1, {});
    add_large(sized, pool.keys.size() + (most - pool.keys.size()) * 2 / 5, pool);
    std::ranges::stable_sort(pool.large, {}, [&](const auto& planned) {
      return sized.planner().geometry().cost(planned.extents);
    });

    const auto refusals = std::ranges::find(all_laws(), name + "_refusals", &Law::name);
    if (refusals != all_laws().end() && limits.validates)
      add_small(Property(*refusals, subject, most_cells, promise::none, element), seed,
                pool.keys.size() + (most - pool.keys.size()) / 6, pool);
    add_small(valid, seed, most, pool);
  }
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
