#include "laws/probe.hpp"

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "oracle/judge.hpp"

namespace kernlaw {
namespace {

std::optional<std::string> refusal_complaint(std::optional<Refusal> actual, std::optional<Refusal> expected,
                                             const oracle::Model& model, Freedoms allowed) {
  if (actual == expected || (expected && actual == Refusal::unnamed)) return std::nullopt;
  if (!actual) return fmt::format("the call was accepted, and should be refused with {}", name_of(*expected));
  const std::string with = *actual == Refusal::unnamed ? "" : fmt::format(" with {}", name_of(*actual));
  if (!expected) return fmt::format("the call was refused{}, and should be accepted", with);
  if (*expected == Refusal::unnamed) return std::nullopt;
  if ((allowed & freedom::check_order) != 0 && std::ranges::count(model.refusals, *actual) > 0)
    return std::nullopt;
  return fmt::format("the call was refused{}, and should be refused with {}", with, name_of(*expected));
}

std::string show(const std::vector<Natural>& numbers) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const Natural& number : numbers) parts.push_back(number.get_str());
  return "[" + join(parts, ", ") + "]";
}

bool same(Word actual, Word expected, Sameness sameness) {
  if (actual == expected) return true;
  if (sameness == Sameness::bits || actual == poison_word) return false;
  return same_number(actual, expected) ||
         (sameness == Sameness::value && is_zero(actual) && is_zero(expected));
}

std::string shape_complaint(std::string_view what, const Shape& actual, const Shape& expected) {
  return fmt::format("{} has shape {}, and should have {}", what, show(actual), show(expected));
}

std::string cell_complaint(const Mismatch& mismatch) {
  const Index first = mismatch.wrong.front();
  const Word actual = mismatch.actual.cells[first];
  const Shape& shape = mismatch.actual.shape;
  return fmt::format("{}{} {}, and should be {}", mismatch.tensor,
                     shape.empty() ? "" : show(coordinates(first, shape)),
                     actual == poison_word ? "was never written" : "is " + show_word(actual),
                     show_word(mismatch.expected.cells[first]));
}

}  // namespace

void Probe::rewind(Freedoms allowed) {
  allowed_ = allowed;
  next_ = route_start_ = 0;
}

void Probe::finish_route() {
  for (std::size_t i = route_start_; i < next_; ++i) records_[i].judged = true;
}

void Probe::note_answers(Answers& answers) const {
  for (const Record& record : records_) {
    const bool is_valid = !record.model.refused();
    if (const auto* unjudged = std::get_if<Unjudged>(&record.answer)) {
      if (*unjudged == Unjudged::declined && is_valid) answers.declined.insert(record.call.operation);
    } else if (record.judged) {
      (is_valid ? answers.valid : answers.invalid).insert(record.call.operation);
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

void Probe::ask(Record& record) {
  const Call& call = record.call;
  record.model = oracle::model_of(call);
  record.answer = Unjudged::left_out;
  const auto& offers = subject_.info().offers;
  const auto offer = offers.find(call.operation);
  if (offer == offers.end() || !within(offer->second, call)) return;
  if (record.model.refused() && !offer->second.validates) return;
  const std::vector<Shape> shapes = record.model.output_shapes();
  if (std::ranges::any_of(shapes, [](const Shape& shape) { return cell_count(shape) > max_cells; })) return;

  Reply reply = subject_.run(frame_.lay_out(call, shapes));
  try {
    switch (reply.status) {
      case Reply::Status::done:
      case Reply::Status::refused:
        record.words = std::move(reply.message);
        record.answer = frame_.collect(call, reply, !record.model.refused());
        return;
      case Reply::Status::declined:
        record.answer = Unjudged::declined;
        return;
      case Reply::Status::error:
        throw Failure{FailureKind::error, reply.message};
      case Reply::Status::changed_mode:
        throw Failure{FailureKind::changed_mode, reply.message};
      case Reply::Status::crashed:
        throw Failure{FailureKind::crash, reply.message};
      case Reply::Status::hung:
        throw Failure{FailureKind::hang, reply.message};
    }
  } catch (Failure& failure) {
    failure.call = call;
    record.answer = std::move(failure);
  }
}

void Probe::send(const Call& call) {
  Record record{call, {}, {}, {}};
  ask(record);
}

const Outcome& Probe::run(Call call) {
  // A check that is run again under other freedoms may take another way.
  if (next_ < records_.size() && records_[next_].call != call) records_.resize(next_);
  if (next_ == records_.size()) ask(records_.emplace_back(Record{std::move(call), {}, {}, {}}));
  const Record& record = records_[next_++];
  if (const auto* failure = std::get_if<Failure>(&record.answer)) throw Failure(*failure);
  if (const auto* unjudged = std::get_if<Unjudged>(&record.answer)) throw Unjudged(*unjudged);
  const auto& outcome = std::get<Outcome>(record.answer);
  if (outcome.refusal && record.model.unusual && (allowed_ & freedom::refuse_unusual) != 0)
    throw Unjudged{Unjudged::declined};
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
  if (std::optional<Failure> failure = departure(records_[next_ - 1], allowed_)) throw std::move(*failure);
  return outcome;
}

std::optional<Failure> Probe::departure(const Record& record, Freedoms allowed) const {
  const auto& outcome = std::get<Outcome>(record.answer);
  const oracle::Model& model = record.model;
  const std::optional<Refusal> right = model.refused() ? std::optional(model.refusals.front()) : std::nullopt;
  if (const auto complaint = refusal_complaint(outcome.refusal, right, model, allowed)) {
    return Failure{FailureKind::wrong_refusal, *complaint, record.call};
  }
  if (outcome.numbers != model.numbers) {
    const std::string message =
        fmt::format("the answer is {}, and should be {}", show(outcome.numbers), show(model.numbers));
    return Failure{FailureKind::wrong_value, message, record.call};
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    const oracle::Output& output = model.outputs[i];
    const Tensor& actual = outcome.tensors.at(i);
    if (actual.shape != output.shape) {
      return Failure{FailureKind::wrong_shape,
                     shape_complaint(output_name(record.call, i), actual.shape, output.shape), record.call};
    }
    std::vector<Index> wrong = oracle::wrong_cells(output, actual, allowed);
    if (wrong.empty()) continue;
    const std::string permitted = oracle::permitted_in_words(output, wrong.front(), allowed);
    Mismatch mismatch{output_name(record.call, i), evaluate(output, oracle::integer_arithmetic), actual,
                      std::move(wrong), permitted};
    return Failure{FailureKind::wrong_value, cell_complaint(mismatch), record.call, std::move(mismatch)};
  }
  return std::nullopt;
}

bool Probe::forgiven() const {
  if (allowed_ == freedom::none) return false;
  bool used_a_freedom = false;
  for (std::size_t i = route_start_; i < next_; ++i) {
    // An answer that is wrong in itself says more than the assertion that it broke.
    if (std::optional<Failure> failure = departure(records_[i], allowed_)) throw std::move(*failure);
    used_a_freedom = used_a_freedom || departure(records_[i], freedom::none);
  }
  return used_a_freedom;
}

void Probe::fail(FailureKind kind, std::string message, std::optional<Mismatch> mismatch) const {
  // Of several calls, the one to show is the first that is wrong in itself.
  std::size_t shown = route_start_;
  while (shown + 1 < next_ && !departure(records_[shown], allowed_)) ++shown;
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
  expect_equal(what, actual.shape, expected.shape);
  std::vector<Index> wrong;
  for (Index position = 0; position < actual.cells.size(); ++position) {
    if (!same(actual.cells[position], expected.cells[position], sameness)) wrong.push_back(position);
  }
  if (wrong.empty() || forgiven()) return;
  Mismatch mismatch{std::string(what), expected, actual, std::move(wrong)};
  std::string message = cell_complaint(mismatch);
  fail(FailureKind::wrong_value, std::move(message), std::move(mismatch));
}

void Probe::expect_refusal(std::optional<Refusal> actual, std::optional<Refusal> expected) {
  const Record& record = records_.at(next_ - 1);
  if (const auto complaint = refusal_complaint(actual, expected, record.model, allowed_)) {
    fail(FailureKind::wrong_refusal, *complaint);
  }
}

}  // namespace kernlaw
