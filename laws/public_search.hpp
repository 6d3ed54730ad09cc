// What the functions of kernlaw/laws.hpp share: a search on one thread, and its findings in words.
#pragma once

#include "kernlaw/laws.hpp"
#include "laws/property.hpp"

namespace kernlaw::check {

using Judge = std::function<Verdict(const Call& input, Freedoms allowed)>;

/// Runs cases up to the first failure, and shrinks that. `law` gives the name, the statement and the seeds.
Result search(const kernlaw::Law& law, const rc::Gen<gen::Case>& cases, const Judge& judge,
              const Options& options);

/// The failure, its input, and a freedom that would permit it if there is one.
std::string account_of(const Failure& failure, const Call& input, const Judge& judge, Freedoms allowed);

/// The verdict on a check that throws as a Probe does.
Verdict verdict_on(const std::function<void()>& check);

/// A user's call with the layouts that its cells no longer fit made plain. Throws InputError if malformed.
Call sendable(Call call);

void validate_freedoms(Freedoms allowed);
void validate_options(const Options& options);

/// Makes a kernel's exception a failure of the call, as a host does for an outside subject.
class CatchingSubject : public Subject {
 public:
  explicit CatchingSubject(Subject& inner) : inner_(inner) {}

  const SubjectInfo& info() const override { return inner_.info(); }
  Reply run(const Invocation& call) override;

 private:
  Subject& inner_;
};

}  // namespace kernlaw::check
