// Which parameters and rates an SGD step refuses, and in what order.
#include "core/limits.hpp"
#include "laws/spec/sgd/tape.hpp"

namespace kernlaw::laws {
namespace {

using gen::Params;
using gen::Rate;
using gen::Slot;

/// Checks a statement about whether one id is refused on `inner`, and on a step that lists just that id.
std::vector<Route> on_id(const Operation& inner, std::optional<Refusal> (*expected)(const Call&)) {
  const auto id_of = [](const Call& call) {
    return call.operation->find("id") ? call.natural("id") : Natural(0);
  };
  return {{{&inner},
           [=](Probe& subject, const Call& call) {
             subject.expect_refusal(subject.run(call).refusal, expected(call));
           }},
          {{&op::sgd_step},
           [=](Probe& subject, const Call& call) {
             subject.expect_refusal(subject.run(step_call(call.tape(), one, {id_of(call).get_ui()})).refusal,
                                    expected(call));
           },
           [=](const Call& call) { return id_of(call).fits_ulong_p(); }}};
}

/// Checks whether a rate is refused on rate_refusal, and on both operations that take a rate.
std::vector<Route> on_rate(std::optional<Refusal> (*expected)(Word lr)) {
  const auto route = [expected](const Operation& operation, Call (*make)(Scalar lr, const Tensor& cell)) {
    return Route{{&operation}, [=, &operation](Probe& subject, const Call& call) {
                   const Shape shape = smallest_shape(subject.subject().info().offers.at(&operation));
                   const Call made = make({call.word("lr")}, gen::counting(shape, 1, subject.element()));
                   subject.expect_refusal(subject.run(made).refusal, expected(call.word("lr")));
                 }};
  };
  return {
      route(op::rate_refusal, [](Scalar lr, const Tensor&) { return make_call(op::rate_refusal, lr); }),
      route(op::sgd_update, [](Scalar lr, const Tensor& x) { return make_call(op::sgd_update, x, x, lr); }),
      route(op::sgd_step, [](Scalar lr, const Tensor& x) {
        return step_call({{{}, x.shape, x, {}, x}}, lr.word, {0});
      })};
}

/// +0, -0, 0.01, the quiet NaN, a NaN with the sign bit, and +infinity.
constexpr std::array<Word, 6> accepted_edges{0, 2147483648, 1008981770, 2143289344, 4290772992, 2139095040};
/// The negative subnormal nearest zero, -0.25, the most negative finite word, and -infinity.
constexpr std::array<Word, 4> refused_edges{2147483649, 3196059648, 4286578687, 4286578688};

gen::Enumeration edge_rates(gen::RunKind /*run*/) {
  const auto at = [](Index i) {
    return make_call(op::rate_refusal, Scalar{i < 6 ? accepted_edges.at(i) : refused_edges.at(i - 6)});
  };
  return {10, at, "the ten rates"};
}

bool counts_tape(const Call& call) { return call.natural("count") == call.tape().size(); }

Call refusal_of_params(const Call& step) {
  return make_call(op::params_refusal, step.tape(), Natural(step.tape().size()), step.ids("params"));
}

void check_reads_target(Probe& subject, const Call& call) {
  const Call alone = make_call(op::leaf_refusal, Tape{call.tape()[call.natural("id").get_ui()]});
  const std::optional<Refusal> of_node = subject.run(alone).refusal;
  subject.expect_refusal(subject.run(call).refusal, of_node);
}

void check_first_bad_id(Probe& subject, const Call& call) {
  std::optional<Refusal> first;
  for (const Index id : call.ids("params")) {
    if (!first)
      first = subject.run(make_call(op::refusal_at, call.tape(), call.natural("count"), Natural(id))).refusal;
  }
  subject.expect_refusal(subject.run(call).refusal, first);
}

void check_step_walks(Probe& subject, const Call& call) {
  const Outcome& walked = subject.run(make_call(op::descend_all, call.tape(), Scalar{call.word("lr")},
                                                Natural(call.tape().size()), call.ids("params")));
  expect_same_walk(subject, subject.run(call), walked);
}

}  // namespace

Laws sgd_refusals() {
  const auto operands = [](std::size_t count) {
    return [count](const Call& c) {
      return c.tape()[c.operation->find("id") ? c.natural("id").get_ui() : 0].operands.size() == count;
    };
  };
  const std::vector<InputClass> nodes{
      {"a leaf", operands(0)}, {"one operand", operands(1)}, {"two operands", operands(2)}};
  const auto first_is = [](Refusal why) {
    return InputClass{std::string(name_of(why)) + " first",
                      [why](const Call& c) { return first_refusal(c) == why; }};
  };
  const InputClass no_params{"no parameters", [](const Call& c) { return c.ids("params").empty(); }};

  Laws laws{
      {.name = "sgd_refusal_reads_target",
       .source = stated(document::sgd, "refusal_at"),
       .says = "Whether an id is refused is read from the node with that many older nodes.",
       .cases = gen::tape_calls(op::refusal_at, {.slot = Slot::alike}),
       .premise =
           [](const Call& call) { return counts_tape(call) && call.natural("id") < call.tape().size(); },
       .needs = nodes,
       .routes =
           on_id(op::refusal_at,
                 [](const Call& call) { return refusal_of(call.tape(), call.natural("id").get_ui()); })},
      {.name = "sgd_only_leaves_accepted",
       .source = stated(document::sgd, "leaf_refusal"),
       .says = "A node with no operands is accepted, and any other is refused with not-leaf.",
       .cases = gen::tape_calls(op::leaf_refusal, {.slot = Slot::alike}),
       .premise = [](const Call& call) { return call.tape().size() == 1; },
       .needs = nodes,
       .routes = on_id(op::leaf_refusal, [](const Call& call) { return refusal_of(call.tape(), 0); })},
      {.name = "sgd_refusal_unknown",
       .source = stated(document::sgd, "refusal_at"),
       .says = "An id at or past the number of nodes is refused with unknown-node.",
       .restriction = "Ids past 2^64 are tried on the oracle alone.",
       .cases = gen::tape_calls(op::refusal_at, {.slot = Slot::alike, .target = gen::NamedEntry::unknown}),
       .premise =
           [](const Call& call) { return counts_tape(call) && call.natural("id") >= call.tape().size(); },
       .traits = trait::past_31_bits | trait::past_64_bits,
       .needs = {{"id == count", [](const Call& c) { return c.natural("id") == c.natural("count"); }},
                 {"an empty tape", [](const Call& c) { return c.tape().empty(); }}},
       .routes = on_id(op::refusal_at, [](const Call&) { return std::optional(Refusal::unknown_node); })},
      {.name = "sgd_negative_rate_refused",
       .source = stated(document::sgd, "rate_refusal"),
       .says = "A rate below zero is refused with invalid-learning-rate.",
       .cases = gen::rate_calls(Rate::refused),
       .premise = std::not_fn(rate_accepted),
       .traits = trait::subnormal | trait::largest | trait::infinite,
       .routes = on_rate([](Word) { return std::optional(Refusal::invalid_learning_rate); })},
      {.name = "sgd_rate_accepted",
       .source = stated(document::sgd, "rate_refusal"),
       .says = "A rate that is not below zero is accepted, -0 and every NaN included.",
       .cases = gen::rate_calls(Rate::accepted),
       .premise = rate_accepted,
       .traits = trait::words,
       .needs = {{"a NaN with the sign bit",
                  [](const Call& c) { return is_nan(c.word("lr")) && has_sign(c.word("lr")); }}},
       .routes = on_rate([](Word) { return std::optional<Refusal>(); })},
      {.name = "sgd_rate_edges",
       .source = stated(document::sgd, "rate_refusal"),
       .says = "+0, -0, 0.01, two NaNs and +infinity are accepted. The negative subnormal nearest zero, "
               "-0.25, the most negative finite value and -infinity are refused.",
       .cases = {.operation = &op::rate_refusal, .enumerate = edge_rates},
       .premise =
           [](const Call& call) {
             return std::ranges::count(accepted_edges, call.word("lr")) +
                        std::ranges::count(refused_edges, call.word("lr")) >
                    0;
           },
       .traits =
           trait::negative_zero | trait::subnormal | trait::largest | trait::infinite | trait::quiet_nan,
       .routes = on_rate([](Word lr) {
         return std::ranges::count(refused_edges, lr) > 0 ? std::optional(Refusal::invalid_learning_rate)
                                                          : std::nullopt;
       })},
      {.name = "sgd_step_refused",
       .source = stated(document::sgd, "step"),
       .says = "A step with a refused parameter fails with that refusal, whatever the rate, and leaves the "
               "tape unchanged.",
       .restriction = id_restriction,
       .cases = gen::tape_calls(op::sgd_step, {.params = Params::refused}),
       .premise = [](const Call& call) { return first_refusal(call).has_value(); },
       .needs = {first_is(Refusal::unknown_node),
                 first_is(Refusal::not_leaf),
                 {"the rate is refused too", std::not_fn(rate_accepted)},
                 {"a good id, then a bad one",
                  [](const Call& c) { return !refusal_of(c.tape(), c.ids("params")[0]); }}},
       .routes = {{{&op::params_refusal, &op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     if (const std::optional<Refusal> why = subject.run(refusal_of_params(call)).refusal)
                       subject.refused(call, *why);
                   }},
                  {{&op::sgd_step},
                   [](Probe& subject, const Call& call) { subject.refused(call, *first_refusal(call)); }}}},
      {.name = "sgd_step_rate_refused",
       .source = stated(document::sgd, "step"),
       .says = "With every parameter accepted, a refused rate fails the step and leaves the tape unchanged.",
       .cases = gen::tape_calls(op::sgd_step, {.rate = Rate::refused}),
       .premise = [](const Call& call) { return !first_refusal(call) && !rate_accepted(call); },
       .needs = {no_params, {"some parameters", std::not_fn(no_params.holds)}},
       .routes = {{{&op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     subject.refused(call, Refusal::invalid_learning_rate);
                   }}}},
      {.name = "sgd_step_accepted",
       .source = stated(document::sgd, "step"),
       .says = "With every parameter and the rate accepted, a step is the update of the parameters in list "
               "order.",
       .cases = gen::tape_calls(op::sgd_step, {.rate = Rate::accepted}),
       .premise = [](const Call& call) { return !first_refusal(call) && rate_accepted(call); },
       .traits = trait::words | trait::layouts,
       .needs = {no_params, long_tape, id_listed_twice, {"an update fails", std::not_fn(is_valid)}},
       .routes = {{{&op::sgd_step, &op::descend_all}, check_step_walks},
                  {{&op::sgd_step}, &Probe::conforms}}},
      {.name = "sgd_first_bad_id_decides",
       .source = derived(document::sgd, "refusal"),
       .says = "A list of parameters is refused as its first refused id is, and accepted if none is.",
       .restriction = id_restriction,
       .cases = gen::tape_calls(op::params_refusal, {.slot = Slot::alike, .params = Params::any}),
       .needs = {first_is(Refusal::unknown_node),
                 first_is(Refusal::not_leaf),
                 {"none is refused", [](const Call& c) { return !first_refusal(c); }}},
       .routes = {{{&op::params_refusal, &op::refusal_at}, check_first_bad_id},
                  {{&op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     subject.expect_refusal(
                         subject.run(step_call(call.tape(), one, call.ids("params"))).refusal,
                         first_refusal(call));
                   }}}},
  };
  // The statement is that the two definitions agree, whatever each says.
  laws[0].routes[0] = {{&op::refusal_at, &op::leaf_refusal}, check_reads_target};
  return laws;
}

}  // namespace kernlaw::laws
