// A law and a subject, bound together: the RapidCheck generator of its cases, and the verdict on one.
#pragma once

#include "generators/cases.hpp"
#include "laws/law.hpp"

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

/// The random source of case `number`. It depends on nothing else.
rc::Random random_for(std::uint64_t seed, const Law& law, Index number);

class Property {
 public:
  Property(const Law& law, const SubjectInfo& subject, Index most_cells = max_cells);

  const Law& law() const { return law_; }
  /// The routes that the subject offers. With none, the law is not offered.
  const std::vector<const Route*>& routes() const { return routes_; }
  const rc::Gen<gen::Case>& cases() const { return *cases_; }
  gen::Case case_at(std::uint64_t seed, Index number) const;
  /// The number of cases, if the domain is finite and small.
  std::optional<Index> domain_size() const;

  /// Whether the input meets the premise, and the subject takes it.
  bool admits(const Call& input) const;
  /// The classes that a full run must reach, and those of them that the subject or the options rule out.
  Classes required() const;
  Classes excused() const;

  Verdict check(Probe& probe, const Call& input, Freedoms allowed) const;
  /// The verdict on the answers of the last check, under other freedoms.
  Verdict check_again(Probe& probe, const Call& input, Freedoms allowed) const;

 private:
  bool takes(const Call& input) const;

  const Law& law_;
  std::vector<const Route*> routes_;
  gen::Scope scope_;
  std::optional<rc::Gen<gen::Case>> cases_;
};

}  // namespace kernlaw
