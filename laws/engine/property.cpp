#include "laws/engine/property.hpp"

#include <rapidcheck/Random.h>

#include "core/layout.hpp"
#include "core/limits.hpp"

namespace kernlaw {

namespace {

/// The first cases have one each of the layouts that were named, so that a short run judges them too.
constexpr Index layout_count = std::popcount(unsigned{any_layout});

/// A right kernel may loop over an empty tensor's other extents, and with this many it would seem to hang.
bool is_endless(const Call& call) {
  // The inner definitions of slicing are meant to be tested on huge extents, so their limit is higher.
  const Index most = call.operation->inner ? Index{1} << 31 : max_cells;
  return std::ranges::any_of(call.arguments, [most](const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    const Shape* shape = tensor != nullptr ? &tensor->shape : std::get_if<Shape>(&value);
    return shape != nullptr && is_huge_and_empty(*shape, most);
  });
}

/// The random source of case `number`. It depends on nothing else.
rc::Random random_for(std::uint64_t seed, const Law& law, Index number) {
  std::uint64_t name_hash = 0xcbf29ce484222325;  // FNV-1a, since std::hash may differ between builds.
  for (const char letter : law.name)
    name_hash = (name_hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return rc::Random(rc::Random::Key{seed, name_hash, number, 0});
}

}  // namespace

Classes classes_of(const Law& law, const Call& input) {
  Classes classes = gen::traits_of(input);
  for (std::size_t i = 0; i < law.needs.size(); ++i) {
    if (law.needs[i].holds(input)) classes |= Classes{1} << (first_own_class + i);
  }
  return classes;
}

std::string class_name(const Law& law, unsigned bit) {
  return bit < first_own_class ? std::string(gen::trait_names.at(bit))
                               : law.needs.at(bit - first_own_class).name;
}

Property::Property(const Law& law, const SubjectInfo& subject, Index most_cells, Promises demanded,
                   Element element)
    : law_(law), demanded_(demanded) {
  scope_.element = element;
  const bool takes_type = std::ranges::count(subject.elements, element) > 0;
  for (const Route& route : law.routes) {
    if (!takes_type || !applies_to(law, route, element)) continue;
    const auto offered = [&](const Operation* operation) { return subject.offers.contains(operation); };
    if (route.uses.empty() ? subject.is_ours || law.supplied_cases : std::ranges::all_of(route.uses, offered))
      routes_.push_back(&route);
  }
  cases_ = law.supplied_cases;
  if (routes_.empty() || cases_) return;
  scope_.max_cells = most_cells;
  scope_.unbounded = subject.unbounded;
  // A fence costs a few system calls, which is more than a small case costs on impl.
  if (subject.wants_fences && takes_fences(subject) && !subject.unbounded)
    scope_.fence_odds = subject.is_ours ? 64 : 2;
  // Cases are steered by the limits of the first operation that they are sent to.
  if (!routes_[0]->uses.empty()) {
    const bool sent_as_it_is = subject.offers.contains(law.cases.operation);
    scope_.limits = subject.offers.at(sent_as_it_is ? law.cases.operation : routes_[0]->uses[0]);
  }
  // The generator may outlive this object, so it gets its own copy, made before `cases_` is set.
  const auto rules = std::make_shared<const Property>(*this);
  const gen::Predicate premise = law.premise ? law.premise : [](const Call&) { return true; };
  cases_ = gen::cases(law.cases, scope_, premise, [rules, is_ours = subject.is_ours](const Call& input) {
    return rules->takes(input) && (is_ours || !is_endless(input));
  });
}

bool Property::takes(const Call& input) const {
  const auto applies = [&](const Route* route) { return !route->applies || route->applies(input); };
  return within(scope_.limits, input) && within_domains(scope_.limits, input) &&
         std::ranges::any_of(routes_, applies);
}

bool Property::admits(const Call& input) const {
  return (!law_.premise || law_.premise(input)) && takes(input);
}

rc::Shrinkable<gen::Case> Property::drawn(std::uint64_t seed, Index key, Index slot) const {
  return (*cases_)(random_for(seed, law_, key), static_cast<int>(slot % INT32_MAX));
}

rc::Shrinkable<gen::Case> Property::shrinks_of(const Call& input, std::uint64_t seed, Index number) const {
  return law_.supplied_cases ? drawn(seed, number, number) : gen::shrinkable(input);
}

gen::Case Property::case_of_class(std::uint64_t seed, Index number, Classes wanted) const {
  // The subject's limits may rule the class out, so the search is kept short when it has any.
  const bool may_be_ruled_out = (wanted & excused()) != 0;
  const Index small_tries = (wanted & gen::trait::large) != 0 ? 0 : may_be_ruled_out ? 256 : 2000;
  const Index large_tries = law_.cases.largest >= gen::Size::large ? 30 : 0;
  // The rarest classes, which take several choices at once, come once in some thousands of small cases.
  const Index tries = (may_be_ruled_out ? 1 : 100) * small_tries + large_tries;
  constexpr Index most_cells_in_vain = Index{1} << 18;
  constexpr Index cells_for_a_failed_draw = most_cells_in_vain / 4;
  Index cells = 0;
  for (Index i = 0; i < tries && !(may_be_ruled_out && cells >= most_cells_in_vain); ++i) {
    Index slot = i % 16 == 15 && i < small_tries ? 4 * (i % 240 + 1) : 2;
    if (i >= small_tries && i < small_tries + large_tries) slot = gen::large_case_number(i - small_tries);
    gen::Case input = drawn(seed, number + ((i + 1) << 44U), slot).value();
    const bool is_named = wanted == named_layout_of(number);
    if (input && ((is_named ? gen::layouts_that_show(*input) : classes_of(law_, *input)) & wanted) != 0)
      return input;
    cells += input ? largest_argument(*input) : cells_for_a_failed_draw;
  }
  return nullptr;
}

Classes Property::named_layout_of(Index number) const {
  // A subject that names no layout takes them all, except the negative strides that its library may lack.
  const unsigned taken = traits_among(scope_.limits.layouts);
  if ((taken | reversed_layout) == any_layout || !law_.cases.draw || number == 0 || number > layout_count)
    return 0;
  return law_.traits & (taken & 1U << (number - 1)) << gen::trait::first_layout_bit;
}

Classes Property::named_layouts(std::uint64_t seed) const {
  Classes named = 0;
  for (Index number = 1; number <= layout_count; ++number) {
    const Classes layout = named_layout_of(number);
    if (layout != 0 && case_of_class(seed, number, layout)) named |= layout;
  }
  return named;
}

gen::Case Property::substantial_case(std::uint64_t seed) const {
  constexpr Index tries = 32;
  for (Index i = 0; i < tries && judges_values(law_) && law_.cases.draw && !law_.supplied_cases; ++i) {
    gen::Case input = drawn(seed, i << 44U, 0).value();
    if (!input || is_substantial(*input, oracle::model_of(*input))) return input;
  }
  return nullptr;
}

gen::Case Property::case_at(std::uint64_t seed, Index number) const {
  if (law_.first_case && (number == 0 || number == layout_count + 1)) {
    const auto example = std::make_shared<Call>(*law_.first_case);
    set_element(*example, element());
    if (number == 0 && admits(*example)) return example;
    const bool is_drawn = number != 0 && largest_argument(*example) <= scope_.max_cells;
    if (gen::Case alike = is_drawn ? case_like({example.get()}, seed, number) : nullptr) return alike;
  }
  if (gen::Case first = number == 0 ? substantial_case(seed) : nullptr) return first;
  // Each required class has one case of its own. Left to chance, a rare class would be missed on some seeds.
  constexpr Index first_reserved = 482;  // With every eighth number from here, no larger case is displaced.
  const Index bit = (number - first_reserved) / 8;
  const bool is_reserved = number >= first_reserved && number % 8 == 2 && bit < 64 && law_.cases.draw;
  const Classes ruled_out = is_reserved ? gen::layouts_ruled_out(scope_.limits, scope_.element) : 0;
  const Classes wanted = is_reserved ? required() & ~ruled_out & Classes{1} << bit : named_layout_of(number);
  gen::Case built = wanted != 0 ? case_of_class(seed, number, wanted) : nullptr;
  if (built) return built;
  const bool is_scripted = is_cells_law(law_) && law_.cases.draw && !law_.supplied_cases;
  return drawn(seed, number, is_scripted ? gen::with_opening(number) : number).value();
}

std::uint64_t Property::seed_for_sizes(std::uint64_t seed) const {
  return random_for(seed, law_, UINT64_MAX).next();
}

gen::Traits Property::possible_layouts() const {
  const unsigned taken = traits_among(scope_.limits.layouts);
  const auto takes_all = [taken](unsigned layouts) { return (taken & layouts) == layouts; };
  gen::Traits possible = law_.traits & taken << gen::trait::first_layout_bit;
  if ((possible & gen::trait::aliased) != 0 && takes_all(permuted_layout))
    possible |= gen::trait::transposed_view;
  if ((possible & gen::trait::aliased) != 0 && takes_all(offset_layout)) possible |= gen::trait::shifted_view;
  if ((possible & gen::trait::stepped) != 0) possible |= gen::trait::padded;
  if ((scope_.limits.out_layouts & ~aliased_layout) != 0) possible |= gen::trait::strided_result;
  if ((scope_.limits.out_layouts & aliased_layout) != 0) possible |= gen::trait::reused_input;
  return possible;
}

gen::Case Property::case_like(const std::vector<const Call*>& calls, std::uint64_t seed, Index number) const {
  if (calls.empty()) return nullptr;
  auto call = std::make_shared<Call>(*calls[number % calls.size()]);
  gen::Draw draw(random_for(seed, law_, number).next(), gen::Size::small, number, scope_);
  const Call other = law_.cases.draw(draw);
  for (std::size_t i = 0; i < other.arguments.size(); ++i) {
    if (std::holds_alternative<Scalar>(other.arguments[i])) call->arguments[i] = other.arguments[i];
  }
  law_.cases.refill(draw, *call);
  return admits(*call) ? call : nullptr;
}

std::optional<Index> Property::domain_size() const {
  if (law_.cases.draw || law_.supplied_cases) return std::nullopt;
  return law_.cases.enumerate(gen::RunKind::ordinary).count;
}

Classes Property::required() const {
  if (law_.one_case_in > 1) return 0;
  const Classes own = ((Classes{1} << law_.needs.size()) - 1) << first_own_class;
  const Classes unasked = (scope_.limits.out_layouts & ~aliased_layout) == 0 ? gen::trait::strided_result : 0;
  return (own | law_.traits) & ~unasked & ~Classes{scope_.unbounded ? 0 : gen::trait::past_64_bits};
}

Classes Property::excused() const {
  Limits shapes = scope_.limits;
  shapes.layouts = any_layout;
  shapes.out_layouts = 0;
  shapes.alignment = 1;
  shapes.validates = true;  // It excludes no valid call.
  const bool sees_everything =
      routes_.size() == law_.routes.size() ||
      std::ranges::any_of(routes_, [](const Route* route) { return !route->applies; });
  if (shapes != Limits{} || scope_.max_cells < max_cells || !sees_everything || law_.may_miss_classes)
    return required();
  return gen::layouts_ruled_out(scope_.limits, scope_.element);
}

Verdict Property::check(Probe& probe, const Call& input, Freedoms allowed) const {
  probe.start_case();
  return check_again(probe, input, allowed);
}

Verdict Property::check_again(Probe& probe, const Call& input, Freedoms allowed) const {
  probe.rewind(allowed, demanded_);
  return take_routes(probe, input);
}

std::optional<FailureKind> Property::fails_under(Probe& probe, const Call& input, Freedoms allowed) const {
  probe.rewind(allowed, demanded_, Probe::Detail::kind_only);
  const Verdict verdict = take_routes(probe, input);
  return verdict.failed() ? std::optional(verdict.failure->kind) : std::nullopt;
}

Verdict Property::take_routes(Probe& probe, const Call& input) const {
  probe.set_element(element());
  probe.set_criterion(law_.criterion);
  Verdict verdict;
  for (const Route* route : routes_) {
    if (route->applies && !route->applies(input)) continue;
    probe.start_route();
    try {
      route->check(probe, input);
      probe.finish_route();
      verdict.status = Verdict::Status::passed;
    } catch (Failure& failure) {
      probe.finish_route();
      const std::string words = failure.call ? probe.words_on(*failure.call) : "";
      if (!words.empty()) failure.message += "\n" + words;
      return {Verdict::Status::failed, std::move(failure)};
    } catch (const Unjudged& why) {
      const bool declined = why == Unjudged::declined && verdict.status == Verdict::Status::left_out;
      if (declined) verdict.status = Verdict::Status::declined;
    } catch (const oracle::CannotJudge&) {
      if (verdict.status == Verdict::Status::left_out) verdict.status = Verdict::Status::declined;
    }
  }
  return verdict;
}

}  // namespace kernlaw
