#include "runner/diagnosis.hpp"

namespace kernlaw {
namespace {

bool holds_one_of(Freedoms set, const std::vector<Freedoms>& subsets) {
  return std::ranges::any_of(subsets, [set](Freedoms subset) { return (subset & ~set) == 0; });
}

}  // namespace

bool is_preferred(Freedoms a, Freedoms b) {
  if (std::popcount(a) != std::popcount(b)) return std::popcount(a) < std::popcount(b);
  return std::countr_zero(a & ~b) < std::countr_zero(b & ~a);
}

Explanations::Explanations(const std::vector<Freedoms>& least) {
  for (Freedoms set = 0; set <= all_freedoms; ++set) viable_[set] = holds_one_of(set, least);
}

std::optional<Failure> Explanations::add(const Property& property, Probe& probe, const Call& input,
                                         Freedoms allowed) {
  if (Verdict lenient = property.check_again(probe, input, all_freedoms); lenient.failed()) {
    viable_.reset();
    return std::move(lenient.failure);
  }
  // More freedom never hurts, so a set passes if a part of it does. Parts come first in this order.
  const Freedoms relevant = probe.relevant_freedoms() & ~allowed;
  std::vector<Freedoms> passing;
  std::bitset<all_freedoms + 1> failing{1};
  for (Freedoms set = 0; set <= all_freedoms; ++set) {
    const Freedoms used = set & relevant;
    if (!viable_[set] || holds_one_of(used, passing)) continue;
    if (!failing[used] && !property.check_again(probe, input, allowed | used).failed()) {
      passing.push_back(used);
    } else {
      failing.set(used);
      viable_.reset(set);
    }
  }
  return std::nullopt;
}

std::vector<Freedoms> Explanations::least() const {
  std::vector<Freedoms> sets;
  for (Freedoms set = 0; set <= all_freedoms; ++set) {
    if (viable_[set] && !holds_one_of(set, sets)) sets.push_back(set);
  }
  return sets;
}

Freedoms Explanations::smallest() const {
  const std::vector<Freedoms> sets = least();
  return sets.empty() ? freedom::none : std::ranges::min(sets, is_preferred);
}

}  // namespace kernlaw
