// A law and a subject, bound together: the RapidCheck generator of its cases, and the verdict on one.
#pragma once

#include "generators/draw/cases.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw {

struct Verdict {
  enum class Status : std::uint8_t { passed, failed, declined, left_out };
  Status status = Status::left_out;
  std::optional<Failure> failure;

  bool failed() const { return status == Status::failed; }
};

/// Bit i is a general trait, and bit 32 + i the law's own class i.
using Classes = std::uint64_t;
inline constexpr unsigned first_own_class = 32;

Classes classes_of(const Law& law, const Call& input);
std::string class_name(const Law& law, unsigned bit);

class Property {
 public:
  Property(const Law& law, const SubjectInfo& subject, Index most_cells = max_cells,
           Promises demanded = promise::none, Element element = Element::float32);

  const Law& law() const { return law_; }
  Element element() const { return scope_.element; }
  const Limits& limits() const { return scope_.limits; }
  /// The routes that the subject offers. With none, the law is not offered.
  const std::vector<const Route*>& routes() const { return routes_; }
  const gen::Scope& scope() const { return scope_; }
  std::uint64_t seed_for_sizes(std::uint64_t seed) const;
  /// The layouts that the law requires and the subject takes.
  gen::Traits possible_layouts() const;
  /// The possible layouts that the subject has named, and that some case has.
  Classes named_layouts(std::uint64_t seed) const;
  /// One of `calls`, refilled with new cells and scalars. Null if `admits` is then false.
  gen::Case case_like(const std::vector<const Call*>& calls, std::uint64_t seed, Index number) const;
  gen::Case case_at(std::uint64_t seed, Index number) const;
  /// The shrinks of `input`, which must be case_at(seed, number).
  rc::Shrinkable<gen::Case> shrinks_of(const Call& input, std::uint64_t seed, Index number) const;
  /// The number of cases, if the domain is finite and small.
  std::optional<Index> domain_size() const;

  /// Whether the input meets the premise, and the subject takes it.
  bool admits(const Call& input) const;
  /// The classes that a full run must reach, and those of them that the subject or the options may rule out.
  Classes required() const;
  Classes excused() const;

  Verdict check(Probe& probe, const Call& input, Freedoms allowed) const;
  /// The verdict on the answers of the last check, under other freedoms.
  Verdict check_again(Probe& probe, const Call& input, Freedoms allowed) const;
  /// Like check_again, for a caller that needs only the kind of failure.
  std::optional<FailureKind> fails_under(Probe& probe, const Call& input, Freedoms allowed) const;

 private:
  Verdict take_routes(Probe& probe, const Call& input) const;
  rc::Shrinkable<gen::Case> drawn(std::uint64_t seed, Index key, Index slot) const;
  bool takes(const Call& input) const;
  /// The first case of OP_cells can show a fault, so that even the shortest run has a verdict.
  gen::Case substantial_case(std::uint64_t seed) const;
  /// The named layout that case `number` is to have, if any.
  Classes named_layout_of(Index number) const;
  gen::Case case_of_class(std::uint64_t seed, Index number, Classes wanted) const;

  const Law& law_;
  Promises demanded_;
  std::vector<const Route*> routes_;
  gen::Scope scope_;
  std::optional<rc::Gen<gen::Case>> cases_;
};

}  // namespace kernlaw
