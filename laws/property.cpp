#include "laws/property.hpp"

#include <rapidcheck/Random.h>

#include "core/layout.hpp"
#include "core/limits.hpp"

namespace kernlaw {

namespace {

/// A right kernel may loop over an empty tensor's other extents, and with this many it would seem to hang.
bool is_endless(const Call& call) {
  // The laws of plans are the ones about such extents, and they only slice.
  const Index most = call.operation->inner ? Index{1} << 31 : max_cells;
  return std::ranges::any_of(call.arguments, [most](const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    const Shape* shape = tensor != nullptr ? &tensor->shape : std::get_if<Shape>(&value);
    return shape != nullptr && is_huge_and_empty(*shape, most);
  });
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

rc::Random random_for(std::uint64_t seed, const Law& law, Index number) {
  std::uint64_t name_hash = 0xcbf29ce484222325;  // FNV-1a, since std::hash may differ between builds.
  for (const char letter : law.name)
    name_hash = (name_hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return rc::Random(rc::Random::Key{seed, name_hash, number, 0});
}

Property::Property(const Law& law, const SubjectInfo& subject, Index most_cells) : law_(law) {
  for (const Route& route : law.routes) {
    const auto offered = [&](const Operation* operation) { return subject.offers.contains(operation); };
    if (route.uses.empty() ? subject.is_ours : std::ranges::all_of(route.uses, offered))
      routes_.push_back(&route);
  }
  if (routes_.empty()) return;
  scope_.max_cells = most_cells;
  scope_.unbounded = subject.unbounded;
  // Cases are steered by the limits of the first operation that they are sent to.
  if (!routes_[0]->uses.empty()) {
    const bool sent_as_it_is = subject.offers.contains(law.cases.operation);
    scope_.limits = subject.offers.at(sent_as_it_is ? law.cases.operation : routes_[0]->uses[0]);
  }
  // The generator outlives any move of this object, so it gets a copy without itself.
  const auto rules = std::make_shared<const Property>(*this);
  const gen::Predicate premise = law.premise ? law.premise : [](const Call&) { return true; };
  cases_ = gen::cases(law.cases, scope_, premise, [rules, is_ours = subject.is_ours](const Call& input) {
    return rules->takes(input) && (is_ours || !is_endless(input));
  });
}

bool Property::takes(const Call& input) const {
  const auto applies = [&](const Route* route) { return !route->applies || route->applies(input); };
  return within(scope_.limits, input) && std::ranges::any_of(routes_, applies);
}

bool Property::admits(const Call& input) const {
  return (!law_.premise || law_.premise(input)) && takes(input);
}

gen::Case Property::case_at(std::uint64_t seed, Index number) const {
  const auto drawn = [&](Index key, Index slot) {
    return (*cases_)(random_for(seed, law_, key), static_cast<int>(slot % INT32_MAX)).value();
  };
  // Each required class has one case of its own, drawn until it is of that class. Left to chance, a rare
  // class would be missed on some seeds, and a right subject be called vacuous.
  constexpr Index first_reserved = 482;  // With every eighth number from here, no larger case is displaced.
  const Index bit = (number - first_reserved) / 8;
  const bool is_reserved = number >= first_reserved && number % 8 == 2 && bit < 64 && law_.cases.draw;
  const Classes wanted = is_reserved ? required() & ~excused() & Classes{1} << bit : 0;
  if (wanted != 0) {
    const Index small_tries = (wanted & gen::trait::large) != 0 ? 0 : 2000;
    const Index tries = small_tries + (law_.cases.largest >= gen::Size::large ? 30 : 0);
    for (Index i = 0; i < tries; ++i) {
      gen::Case input =
          drawn(number + ((i + 1) << 44U), i >= small_tries ? gen::large_case_number(i - small_tries)
                                           : i % 16 == 15   ? 4 * (i % 240 + 1)
                                                            : 2);
      if (input && (classes_of(law_, *input) & wanted) != 0) return input;
    }
  }
  return drawn(number, number);
}

std::optional<Index> Property::domain_size() const {
  if (law_.cases.draw) return std::nullopt;
  return law_.cases.enumerate(gen::Reach::ordinary_run).count;
}

Classes Property::required() const {
  const Classes own = ((Classes{1} << law_.needs.size()) - 1) << first_own_class;
  return (own | law_.traits) & ~Classes{scope_.unbounded ? 0 : gen::trait::past_64_bits};
}

Classes Property::excused() const {
  Limits shapes = scope_.limits;
  shapes.layouts = any_layout;
  shapes.alignment = sizeof(Word);
  const bool sees_everything =
      routes_.size() == law_.routes.size() ||
      std::ranges::any_of(routes_, [](const Route* route) { return !route->applies; });
  if (shapes != Limits{} || scope_.max_cells < max_cells || !sees_everything) return required();
  const unsigned layouts =
      scope_.limits.alignment > sizeof(Word) ? any_layout : any_layout & ~scope_.limits.layouts;
  return Classes{layouts} << gen::trait::first_layout_bit;
}

Verdict Property::check(Probe& probe, const Call& input, Freedoms allowed) const {
  probe.start_case();
  return check_again(probe, input, allowed);
}

Verdict Property::check_again(Probe& probe, const Call& input, Freedoms allowed) const {
  probe.rewind(allowed);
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
    }
  }
  return verdict;
}

}  // namespace kernlaw
