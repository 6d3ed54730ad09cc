#include "generators/draw/cases.hpp"

#include <rapidcheck/Random.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/shrinkable/Create.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "generators/shrink/shrink.hpp"

namespace kernlaw::gen {
namespace {

struct SizeAndTurn {
  Size size;
  Index turn;
};

constexpr Index dense = 1000;
constexpr Index dense_period = 32;
/// The case numbers from here on repeat the schedule, with every large case even for the oracle.
constexpr Index reserved_from = Index{1} << 30;

constexpr Index opening_from = reserved_from + reserved_from / 2;
constexpr Index opening_cases = 32;

/// Large cases cost a thousand times more than small ones, so they thin out after the first 1,000 cases.
SizeAndTurn size_of_case(Index number, Size largest, bool is_oracle) {
  constexpr Index sparse_period = 1024;
  constexpr Index huge_period = 1 << 17;
  // The oracle has no path of its own for large tensors, so a few of them are enough for it.
  if (largest >= Size::large && (!is_oracle || number < 4 * dense_period)) {
    if (number % huge_period == huge_period - 2) return {Size::huge, number / huge_period};
    if (number < dense && number % dense_period == dense_period - 2)
      return {Size::large, number / dense_period};
    if (number % sparse_period == sparse_period - 2)
      return {Size::large, dense / dense_period + number / sparse_period};
  }
  const Index medium_period = number < dense ? 4 : 16;
  if (largest >= Size::medium && number % medium_period == 0 && number > 0) return {Size::medium, number / 4};
  return {Size::small, number};
}

/// A case in RapidCheck's tree of shrinks.
struct ShrinkNode {
  Case call;
  /// The shrinks that break this are passed over.
  std::shared_ptr<const Predicate> keep;
  /// Its shrinks start at the edit that last worked, since those before that one have just failed.
  std::size_t first_edit;

  Case value() const { return call; }
  rc::Seq<rc::Shrinkable<Case>> shrinks() const;
};

rc::Shrinkable<Case> node_of(Case call, const std::shared_ptr<const Predicate>& keep,
                             std::size_t first_edit = 0) {
  // Made in place, since workers that copy `keep` contend for its reference count.
  return rc::makeShrinkable<ShrinkNode>(std::move(call), keep, first_edit);
}

rc::Seq<rc::Shrinkable<Case>> ShrinkNode::shrinks() const {
  // The first edits are cheap and take large steps, so they are all tried again.
  constexpr std::size_t structural_edits = 8;
  if (!call) return {};
  return rc::Seq<rc::Shrinkable<Case>>(
      [*this, edits = edits_of(*call), tried = std::size_t{0}]() mutable -> rc::Maybe<rc::Shrinkable<Case>> {
        while (tried < edits.size()) {
          const std::size_t edit = (first_edit + tried++) % edits.size();
          auto smaller = std::make_shared<Call>(*call);
          edits[edit](*smaller);
          if (*smaller != *call && (!keep || (*keep)(*smaller)))
            return node_of(smaller, keep, edit < structural_edits ? 0 : edit);
        }
        return rc::Nothing;
      });
}

}  // namespace

Index large_case_number(Index turn) { return reserved_from + turn * dense_period + dense_period - 2; }

Index with_opening(Index number) {
  const Index place = number - number / 3 - 1;
  return number % 3 != 0 && place < opening_cases ? opening_from + place : number;
}

rc::Shrinkable<Case> shrinkable(const Call& call) {
  return node_of(std::make_shared<const Call>(call), nullptr);
}

rc::Gen<Case> cases(const Family& family, const Scope& scope, const Predicate& premise,
                    const Predicate& admitted) {
  const auto fits = [=](const Call& call) {
    return largest_argument(call) <= scope.max_cells && admitted(call);
  };
  const auto keep =
      std::make_shared<const Predicate>([=](const Call& call) { return premise(call) && fits(call); });

  std::vector<Case> enumerated;
  if (family.enumerate) {
    const Enumeration enumeration = enumeration_of(family, RunKind::ordinary, scope.element);
    for (Index number = 0; number < enumeration.count; ++number) {
      std::optional<Call> call = enumeration.at(number);
      if (call && (*keep)(*call)) enumerated.push_back(std::make_shared<Call>(std::move(*call)));
    }
  }

  return [=](const rc::Random& random, int size) {
    const auto number = static_cast<Index>(size);
    if (!family.draw) return node_of(number < enumerated.size() ? enumerated[number] : nullptr, keep);
    if (number % 2 == 1 && number / 2 < enumerated.size()) return node_of(enumerated[number / 2], keep);
    rc::Random seeds = random;
    const bool is_opening = number >= opening_from && number - opening_from < opening_cases;
    const SizeAndTurn due =
        is_opening
            ? SizeAndTurn{std::min(Size::medium, family.largest), number - opening_from}
            : size_of_case(number % reserved_from, family.largest, scope.unbounded && number < reserved_from);
    for (int attempt = 0; attempt < 200; ++attempt) {
      Draw draw(seeds.next(), attempt < 8 ? due.size : Size::small, due.turn + attempt, scope);
      if (is_opening) draw.open_with(number - opening_from);
      auto call = std::make_shared<Call>(family.draw(draw));
      if (!scope.limits.fixed.empty() && !within(scope.limits, *call)) {
        // Families build in the fixed arguments that shapes depend on, and may leave the others to this.
        set_fixed_arguments(scope.limits, *call);
        if (!fits(*call) || !premise(*call)) continue;
      }
      draw.lay_out_results(*call);
      if (!fits(*call)) continue;
      if (!premise(*call)) throw std::logic_error("a generator broke its law's premise with " + show(*call));
      return node_of(std::move(call), keep);
    }
    return node_of(nullptr, keep);
  };
}

}  // namespace kernlaw::gen
