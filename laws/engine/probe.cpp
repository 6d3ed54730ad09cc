#include "laws/engine/probe.hpp"

#include <fmt/format.h>

#include <chrono>

#include "core/advice.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw {
namespace {

bool same(Word actual, Word expected, Sameness sameness) {
  if (actual == expected) return true;
  if (sameness == Sameness::bits || actual == poison_word) return false;
  return same_number(actual, expected) ||
         (sameness == Sameness::value && is_zero(actual) && is_zero(expected));
}

bool takes_types(const SubjectInfo& subject, const Call& call) {
  bool takes = true;
  for_each_tensor_of_run_type(call, [&](const Tensor& tensor) {
    takes = takes && applies_to(*call.operation, tensor.element) &&
            std::ranges::count(subject.elements, tensor.element) > 0;
  });
  return takes;
}

CallTime time_so_far(Subject& subject) {
  return {std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
          subject.processor_seconds()};
}

}  // namespace

std::vector<std::string> flags_of(Promises promises, bool is_for_a_command) {
  const auto flag = [&](std::string_view name) {
    return is_for_a_command ? as_flag({name}) : advise(name, "true");
  };
  std::vector<std::string> flags;
  if ((promises & promise::deterministic) != 0) flags.push_back(flag("deterministic"));
  if ((promises & promise::batch_invariant) != 0) flags.push_back(flag("batch-invariant"));
  return flags;
}

Incidents& Incidents::operator+=(const Incidents& other) {
  excused += other.excused;
  other_bits += other.other_bits;
  broken |= other.broken;
  slow_calls += other.slow_calls;
  memory_restarts += other.memory_restarts;
  return *this;
}

void Probe::rewind(Freedoms allowed, Promises demanded, Detail detail) {
  allowed_ = allowed;
  demanded_ = demanded;
  detail_ = detail;
  next_ = 0;
  route_start_ = 0;
}

void Probe::finish_route() {
  for (std::size_t i = route_start_; i < next_; ++i) records_[i].judged = true;
}

void Probe::note_answers(Answers& answers) const {
  for (const Record& record : records_) {
    if (const auto* unjudged = std::get_if<Unjudged>(&record.answer)) {
      if (*unjudged == Unjudged::declined) answers.note_declined(record.call, record.model);
    } else if (record.judged) {
      answers.note_judged(
          record.call, record.model,
          record.comparison ? record.comparison->accuracy() : std::span<const oracle::Accuracy>());
    }
  }
}

std::vector<Call> Probe::calls() const {
  std::vector<Call> calls;
  for (const Record& record : records_) {
    const auto* unjudged = std::get_if<Unjudged>(&record.answer);
    if (unjudged == nullptr || *unjudged != Unjudged::left_out) calls.push_back(record.call);
  }
  return calls;
}

std::string Probe::words_on(const Call& call) const {
  const auto found = std::ranges::find(records_, call, &Record::call);
  return found == records_.end() ? "" : found->words;
}

Freedoms Probe::relevant_freedoms() const {
  Freedoms relevant = freedom::none;
  for (const Record& record : records_) relevant |= oracle::relevant_freedoms(record.model);
  return relevant;
}

Fit Probe::fit(Freedoms allowed, Freedoms wider) const {
  Fit worst = Fit::good;
  try {
    for (const Record& record : records_) {
      if (record.comparison) worst = std::max(worst, record.comparison->fit(allowed, wider));
    }
  } catch (const oracle::CannotJudge&) {
    return std::max(worst, Fit::blunt);
  }
  return worst;
}

Reply Probe::reply_to(const Call& call, std::size_t way) {
  while (true) {
    // Laid out afresh each time, since an attempt that was cut short may have written anything.
    const Invocation& laid_out = frame_.lay_out(call, output_shapes_, &subject_);
    std::optional<Invocation> another_way;
    if (way != 0) another_way.emplace(laid_out).way = way;
    const CallTime before = is_timed_ ? time_so_far(subject_) : CallTime{};
    Reply reply = subject_.run(another_way ? *another_way : laid_out);
    if (is_timed_) {
      const CallTime after = time_so_far(subject_);
      time_in_subject_.seconds += after.seconds - before.seconds;
      time_in_subject_.processor_seconds += after.processor_seconds - before.processor_seconds;
    }
    if (reply.retry == Reply::Retry::no) return reply;
    ++(reply.retry == Reply::Retry::with_more_time ? incidents_.slow_calls : incidents_.memory_restarts);
  }
}

void Probe::ask(Record& record, std::size_t way) {
  const Call& call = record.call;
  const auto& offers = subject_.info().offers;
  const auto offer = offers.find(call.operation);
  if (offer == offers.end() || !within(offer->second, call) || !takes_types(subject_.info(), call)) return;
  record.model = oracle::model_of(call, criterion_);
  if (record.model.is_discarded || (record.model.refused() && !offer->second.validates)) return;
  output_shapes_.clear();
  for (const auto& output : record.model.outputs) {
    if (cell_count(output->shape) > std::max<Index>(max_cells, largest_argument(call))) return;
    output_shapes_.push_back(output->shape);
  }
  if (!takes_buffer(subject_.info(), call, output_shapes_)) return;
  if (filter_ && !filter_(call)) return;

  Reply reply = reply_to(call, way);
  try {
    switch (reply.status) {
      case Reply::Status::done:
      case Reply::Status::refused:
        record.words = std::move(reply.message);
        record.answer = frame_.collect(call, reply, !record.model.refused());
        record.comparison.emplace(call, record.model, std::get<Outcome>(record.answer));
        for (Outcome& other : frame_.take_other_answers()) keep_if_worse(record, std::move(other));
        return;
      case Reply::Status::declined:
        record.answer = Unjudged::declined;
        return;
      case Reply::Status::error:
        // A subject may have guards of its own, around what its kernel allocates.
        throw Failure{reply.refusal == Refusal::out_of_range ? FailureKind::stray_write : FailureKind::error,
                      reply.message};
      case Reply::Status::changed_mode:
        throw Failure{FailureKind::changed_mode, reply.message};
      case Reply::Status::crashed:
        throw Failure{FailureKind::crash, reply.message};
      case Reply::Status::hung:
        throw Failure{FailureKind::hang, reply.message};
    }
  } catch (Failure& failure) {
    failure.call = call;
    record.answer = std::make_unique<const Failure>(std::move(failure));
  }
}

CallTime Probe::time_of(const std::function<void()>& calls) {
  time_in_subject_ = {};
  is_timed_ = true;
  calls();
  is_timed_ = false;
  return time_in_subject_;
}

void Probe::send(const Call& call) {
  Record record{Call(call)};
  try {
    ask(record);
  } catch (const oracle::CannotJudge&) {
    return;  // Its answer is of no interest.
  }
}

const Outcome& Probe::run(Call call) {
  if (element_ != default_dtype) kernlaw::set_element(call, element_);
  // A check that is run again under other freedoms may take another way.
  if (next_ < records_.size() && records_[next_].call != call) {
    while (records_.size() > next_) records_.pop_back();
  }
  if (next_ == records_.size()) ask(records_.emplace_back(std::move(call)));
  const Record& record = records_[next_++];
  if (const auto* failure = std::get_if<std::unique_ptr<const Failure>>(&record.answer))
    throw Failure(**failure);
  if (const auto* unjudged = std::get_if<Unjudged>(&record.answer)) throw Unjudged(*unjudged);
  const auto& outcome = std::get<Outcome>(record.answer);
  if (outcome.refusal && record.model.unusual && (allowed_ & freedom::refuse_unusual) != 0)
    throw Unjudged{Unjudged::declined};
  // To refuse a NaN that the formula does not declare is not to hide it.
  if (outcome.refusal && has_stray_nan(record.call)) throw Unjudged{Unjudged::declined};
  return outcome;
}

const Outcome& Probe::accepted(Call call) {
  const Outcome& outcome = run(std::move(call));
  expect_refusal(outcome.refusal, std::nullopt);
  // The law took the call to be valid, so an oracle that refuses it is wrong, or the law is.
  if (records_[next_ - 1].model.refused())
    fail(FailureKind::wrong_refusal, "the oracle's model refuses the call");
  return outcome;
}

void Probe::refused(Call call, Refusal why) {
  const Outcome& outcome = run(std::move(call));
  expect_refusal(outcome.refusal, why);
  const Call& sent = records_[next_ - 1].call;
  std::size_t i = 0;
  for_each_tensor(sent, [&](const Tensor& before, bool written) {
    if (!written) return;
    const Tensor& after = outcome.tensors.at(i++);
    if (after.shape == before.shape && after.cells == before.cells) return;
    expect_equal("after the refusal, " + output_name(sent, i - 1), after, before, Sameness::bits);
  });
}

const Outcome& Probe::conforms(Call call) {
  const Outcome& outcome = run(std::move(call));
  expect_conforming(records_[next_ - 1]);
  return outcome;
}

void Probe::expect_conforming(Record& record) {
  if (detail_ == Detail::kind_only) {
    if (const std::optional<FailureKind> kind = record.comparison->first_kind(allowed_)) throw Failure{*kind};
    return;
  }
  std::vector<Failure> failures = record.comparison->failures(allowed_);
  if (failures.empty()) return;
  failures.front().call = record.call;
  for (std::size_t i = 1; i < failures.size(); ++i) {
    if (failures[i].mismatch) failures.front().other_mismatches.push_back(std::move(*failures[i].mismatch));
  }
  throw Failure(std::move(failures.front()));
}

bool Probe::forgiven() {
  // A formula fixes no bits, so it has freedoms that nobody need grant.
  bool used_a_freedom = next_ > 0 && is_formula(*records_[next_ - 1].call.operation);
  if (allowed_ == freedom::none && !used_a_freedom) return false;
  for (std::size_t i = route_start_; i < next_; ++i) {
    if (!records_[i].comparison) continue;  // The law went on without it.
    // An answer that is wrong in itself says more than the assertion that it broke.
    expect_conforming(records_[i]);
    used_a_freedom = used_a_freedom || records_[i].comparison->first_kind(freedom::none);
  }
  if (used_a_freedom) incidents_.excused = 1;
  return used_a_freedom;
}

void Probe::fail(FailureKind kind, std::string message, std::optional<Mismatch> mismatch) {
  if (detail_ == Detail::kind_only) throw Failure{kind};
  // Of several calls, the one to show is the first that is wrong in itself.
  std::size_t shown = route_start_;
  const auto is_wrong = [&](Record& record) {
    return record.comparison && record.comparison->first_kind(allowed_);
  };
  while (shown + 1 < next_ && !is_wrong(records_[shown])) ++shown;
  throw Failure{kind, std::move(message), shown < next_ ? std::optional(records_[shown].call) : std::nullopt,
                std::move(mismatch)};
}

void Probe::expect(bool holds, std::string_view otherwise) {
  if (!holds && !forgiven()) fail(FailureKind::wrong_value, std::string(otherwise));
}

void Probe::expect_equal(std::string_view what, const Natural& actual, const Natural& expected) {
  if (actual == expected) return;
  expect(false, fmt::format("{} is {}, and should be {}", what, actual.get_str(), expected.get_str()));
}

void Probe::expect_equal(std::string_view what, const Shape& actual, const Shape& expected) {
  if (actual != expected) fail(FailureKind::wrong_shape, shape_complaint(what, actual, expected));
}

void Probe::expect_equal(std::string_view what, const Tensor& actual, const Tensor& expected,
                         Sameness sameness) {
  expect_same(promise::none, what, actual, expected, sameness);
}

void Probe::expect_same(Promises promised, std::string_view what, const Tensor& actual,
                        const Tensor& expected, Sameness sameness) {
  expect_equal(what, actual.shape, expected.shape);
  if (actual.cells == expected.cells) return;
  std::vector<Index> wrong;
  for (Index position = 0; position < actual.cells.size(); ++position) {
    if (!same(actual.cells[position], expected.cells[position], sameness)) wrong.push_back(position);
  }
  if (wrong.empty()) return;
  const bool is_demanded = (promised & demanded_) != 0;
  if (forgiven() && !is_demanded) {
    incidents_.broken |= promised;
    if (promised != promise::none) incidents_.other_bits = 1;
    return;
  }
  Mismatch mismatch{std::string(what), expected, actual, std::move(wrong)};
  if (next_ == 0 || !is_formula(*records_[next_ - 1].call.operation)) {
    mismatch.expected.element = element_;
    mismatch.actual.element = element_;
  }
  if (is_demanded)
    mismatch.permitted =
        join(flags_of(promised), " ") + " demands the same bits in both answers, whatever the freedoms";
  std::string message =
      cell_complaint(what, mismatch.actual, mismatch.shown(), expected.cells[mismatch.shown()]);
  fail(FailureKind::wrong_value, std::move(message), std::move(mismatch));
}

void Probe::expect_refusal(std::optional<Refusal> actual, std::optional<Refusal> expected) {
  if (actual == expected) return;
  const Record& record = records_.at(next_ - 1);
  if (const auto complaint = refusal_complaint(actual, expected, record.model, allowed_)) {
    fail(FailureKind::wrong_refusal, *complaint);
  }
}

}  // namespace kernlaw
