// What an SGD step does to a cell, to an entry, and to a tape.
#include "laws/spec/sgd/tape.hpp"
#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/models/shapes.hpp"

namespace kernlaw::laws {
namespace {

using gen::Params;
using gen::Rate;
using gen::Slot;
using oracle::models::broadcast;

/// p - lr * g in each cell of the shape that the two broadcast to, the product rounded first.
Tensor descended(const Probe& subject, const Tensor& p, const Tensor& g, Word lr) {
  const oracle::Arithmetic& f32 = oracle::integer_arithmetic;
  const Shape shape = *broadcast(p.shape, g.shape);
  Tensor value = spread(p, shape);
  const Tensor slope = spread(g, shape);
  for (std::size_t i = 0; i < value.cells.size(); ++i)
    value.cells[i] = stored(subject, f32.sub(value.cells[i], f32.mul(lr, slope.cells[i])));
  return value;
}

const Entry& only_entry(const Call& call) { return call.tape().front(); }
bool has_one_entry(const Call& call) { return call.tape().size() == 1; }
bool clashes(const Entry& entry) { return entry.grad && !broadcast(entry.value.shape, entry.grad->shape); }
bool can_step(const Call& call) { return rate_accepted(call) && only_entry(call).operands.empty(); }
Call step_of_entry(const Call& call) { return step_call(call.tape(), call.word("lr"), {0}); }

/// Checks a statement about one entry on descend, and on a step where that entry is a leaf.
std::vector<Route> on_entry(void (*statement)(Probe&, const Call& call, const Entry&, Word lr)) {
  return {{{&op::descend},
           [=](Probe& subject, const Call& call) {
             statement(subject, call, only_entry(call), call.word("lr"));
           }},
          {{&op::sgd_step},
           [=](Probe& subject, const Call& call) {
             statement(subject, step_of_entry(call), only_entry(call), call.word("lr"));
           },
           can_step}};
}

Route cell_route(const Operation& operation, const gen::Predicate& applies) {
  const auto check = [&operation](Probe& subject, const Call& call) {
    const Tensor& p = call.tensor("p");
    const Tensor& g = call.tensor("g");
    Call made = &operation == &op::sgd_step ? step_call({{{}, p.shape, p, {}, g}}, call.word("lr"), {0})
                                            : as(operation, call);
    subject.expect_equal("p", subject.result(std::move(made)), descended(subject, p, g, call.word("lr")),
                         Sameness::arithmetic);
  };
  return {{&operation}, check, applies};
}

void check_values_by_update(Probe& subject, const Call& call) {
  const Entry& entry = only_entry(call);
  subject.expect_equal(
      "p", subject.result(make_call(op::sgd_update, entry.value, *entry.grad, Scalar{call.word("lr")})),
      descended(subject, entry.value, *entry.grad, call.word("lr")), Sameness::arithmetic);
}

/// `whole` changes entry `id` as `alone` changes that entry by itself, and keeps every other.
void expect_only_target(Probe& subject, const Call& whole, const Call& alone, Index id) {
  const Outcome& target = subject.run(alone);
  const Outcome& walked = subject.run(whole);
  subject.expect_refusal(walked.refusal, target.refusal);
  for (Index other = 0; other < whole.tape().size(); ++other) {
    expect_value(subject, other, walked, other == id ? target.tensors[0] : whole.tape()[other].value,
                 other == id ? Sameness::arithmetic : Sameness::bits);
  }
}

Index target_of(const Call& call) { return call.natural("id").get_ui(); }

void expect_tape_kept(Probe& subject, const Call& call) {
  const Outcome& walked = subject.accepted(call);
  for (Index id = 0; id < call.tape().size(); ++id)
    expect_value(subject, id, walked, call.tape()[id].value, Sameness::bits);
}

/// `call` over its whole list equals `first` and then, unless that fails, `call` over the rest.
void expect_first_then_rest(Probe& subject, const Call& call, const Call& first) {
  const Outcome* expected = &subject.run(first);
  if (!expected->refusal) {
    Call rest = call;
    Ids& ids = rest.get<Ids>("params");
    ids.erase(ids.begin());
    for (Index id = 0; id < call.tape().size(); ++id) {
      Tensor& value = rest.get<Tape>("tape")[id].value;
      value = {expected->tensors[id].shape, expected->tensors[id].cells, value.layout};
    }
    expected = &subject.run(std::move(rest));
  }
  expect_same_walk(subject, subject.run(call), *expected);
}

/// The step fails at the first gradient that does not broadcast, with just the ids before it updated.
void check_failure_midway(Probe& subject, const Call& call) {
  Outcome expected{Refusal::incompatible_broadcast, {}, {}};
  for (const Entry& entry : call.tape()) expected.tensors.push_back({entry.value.shape, entry.value.cells});
  for (const Index id : call.ids("params")) {
    const Entry& entry = call.tape()[id];
    if (clashes(entry)) break;
    if (entry.grad)
      expected.tensors[id] = descended(subject, expected.tensors[id], *entry.grad, call.word("lr"));
  }
  expect_same_walk(subject, subject.run(call), expected);
}

void add_cell_laws(Laws& laws, const InputClass& grows) {
  constexpr gen::Traits cells = all_tensors | trait::rank_zero;
  add_operation_laws(
      laws,
      {.source = derived(document::sgd, "descend"),
       .cells =
           "Each cell of p becomes p - lr * g, the product rounded first, with g broadcast to p's shape.",
       .valid = gen::update_calls(),
       .traits = cells,
       .needs = {{"g is broadcast", [](const Call& c) { return c.tensor("g").shape != c.tensor("p").shape; }},
                 {"a zero rate", [](const Call& c) { return is_zero(c.word("lr")); }}},
       .refusals = "sgd_update refuses a rate below zero, then a g that does not broadcast to p's shape.",
       .invalid = gen::invalid_update_calls(),
       .kinds = {Refusal::invalid_learning_rate, Refusal::incompatible_broadcast}});
  add_operation_laws(
      laws, {.source = derived(document::sgd, "step"),
             .cells = "Each listed entry that has a gradient descends once for each time that it is listed, "
                      "whatever shape it recorded. Every other value is kept.",
             .valid = gen::tape_calls(
                 op::sgd_step, {.rate = Rate::accepted, .slot = Slot::usable, .largest = gen::Size::large}),
             .traits = cells,
             .needs = {id_listed_twice, grows}});
}

}  // namespace

Laws sgd_descent() {
  const InputClass negative_rate{"a rate below zero", std::not_fn(rate_accepted)};
  const InputClass rate_not_finite{"a rate that is not finite",
                                   [](const Call& c) { return !is_finite(c.word("lr")); }};
  const InputClass grows{"the value grows", [](const Call& c) {
                           return std::ranges::any_of(c.tape(), [](const Entry& e) {
                             return e.grad && !clashes(e) &&
                                    broadcast(e.value.shape, e.grad->shape) != e.value.shape;
                           });
                         }};
  const InputClass no_leaf{"a node with operands",
                           [](const Call& c) { return !only_entry(c).operands.empty(); }};
  const InputClass other_count{"count != length",
                               [](const Call& c) { return c.natural("count") != c.tape().size(); }};

  Laws laws{
      {.name = "sgd_descend_scalar",
       .source = stated(document::sgd, "Descend"),
       .says = "The cell of an SGD step is p - lr * g, with the product rounded before the difference.",
       .cases = gen::cell_calls(),
       .premise = [](const Call& call) { return call.tensor("p").shape == call.tensor("g").shape; },
       .traits = everyday_tensors,
       .needs = {negative_rate,
                 rate_not_finite,
                 {"a zero rate", [](const Call& c) { return is_zero(c.word("lr")); }}},
       .routes = {cell_route(op::descend_cells, {}), cell_route(op::sgd_update, rate_accepted),
                  cell_route(op::sgd_step, rate_accepted)}},
      {.name = "sgd_empty_slot_kept",
       .source = stated(document::sgd, "descend"),
       .says = "An entry with no gradient is left exactly as it was, and that is no failure.",
       .cases = gen::tape_calls(op::descend, {.slot = Slot::unset}),
       .premise = [](const Call& call) { return has_one_entry(call) && !only_entry(call).grad; },
       .traits = trait::words | trait::empty,
       .needs = {negative_rate, rate_not_finite, no_leaf},
       .routes = on_entry(
           [](Probe& subject, const Call& call, const Entry&, Word) { expect_tape_kept(subject, call); })},
      {.name = "sgd_step_values",
       .source = stated(document::sgd, "descend"),
       .says = "An entry whose gradient broadcasts with its value gets p - lr * g in each cell of their "
               "common shape, and keeps its node, recorded shape, saved operands and gradient.",
       .restriction =
           "A replayed tensor is taken as the cells that its history leaves. A subject cannot reach an "
           "entry's node, recorded shape or slot, except in Python, where the host compares them.",
       .cases = gen::tape_calls(op::descend, {.slot = Slot::broadcasting, .largest = gen::Size::large}),
       .premise =
           [](const Call& call) {
             return has_one_entry(call) && only_entry(call).grad && !clashes(only_entry(call)) &&
                    only_entry(call).recorded_shape == only_entry(call).value.shape;
           },
       .traits = everyday_tensors | trait::parallel | trait::rank_zero,
       .needs = {grows, negative_rate, no_leaf},
       .routes = on_entry([](Probe& subject, const Call& call, const Entry& entry, Word lr) {
         subject.expect_equal("the value", subject.result(call),
                              descended(subject, entry.value, *entry.grad, lr), Sameness::arithmetic);
       })},
      {.name = "sgd_update_reaches_target",
       .source = stated(document::sgd, "descend_at"),
       .says =
           "Updating an id descends exactly the entry with that many older entries, and keeps every other.",
       .cases = gen::tape_calls(op::descend_at, {}),
       .premise =
           [](const Call& call) {
             return call.natural("count") == call.tape().size() && call.natural("id") < call.tape().size();
           },
       .needs = {long_tape,
                 {"the oldest entry", [](const Call& c) { return target_of(c) == 0 && c.tape().size() > 1; }},
                 {"a middle entry",
                  [](const Call& c) { return target_of(c) > 0 && target_of(c) + 1 < c.tape().size(); }},
                 {"the newest entry",
                  [](const Call& c) { return target_of(c) > 0 && target_of(c) + 1 == c.tape().size(); }},
                 {"its update fails", [](const Call& c) { return clashes(c.tape()[target_of(c)]); }}},
       .routes = {{{&op::descend_at, &op::descend},
                   [](Probe& subject, const Call& call) {
                     const Index id = target_of(call);
                     expect_only_target(
                         subject, call,
                         make_call(op::descend, Tape{call.tape()[id]}, Scalar{call.word("lr")}), id);
                   }},
                  {{&op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     const Index id = target_of(call);
                     expect_only_target(subject, step_call(call.tape(), call.word("lr"), {id}),
                                        step_call({call.tape()[id]}, call.word("lr"), {0}), id);
                   },
                   [](const Call& call) {
                     return rate_accepted(call) && !refusal_of(call.tape(), target_of(call));
                   }}}},
      {.name = "sgd_no_params",
       .source = stated(document::sgd, "descend_all"),
       .says = "With no parameters every entry is kept, and that is no failure.",
       .cases = gen::tape_calls(op::descend_all, {.params = Params::none}),
       .premise = [](const Call& call) { return call.ids("params").empty(); },
       .needs = {other_count, {"an empty tape", [](const Call& c) { return c.tape().empty(); }}},
       .routes = {{{&op::descend_all}, expect_tape_kept},
                  {{&op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     expect_tape_kept(subject, step_call(call.tape(), call.word("lr"), {}));
                   },
                   rate_accepted}}},
      {.name = "sgd_params_in_order",
       .source = stated(document::sgd, "descend_all"),
       .says = "The first parameter is updated before the rest, which see its result and are not visited if "
               "it fails.",
       .restriction = id_restriction,
       .cases = gen::tape_calls(op::descend_all, {.params = Params::any}),
       .premise = [](const Call& call) { return !call.ids("params").empty(); },
       .needs = {id_listed_twice, other_count, {"an update fails", std::not_fn(is_valid)}},
       .routes = {{{&op::descend_all, &op::descend_at},
                   [](Probe& subject, const Call& call) {
                     expect_first_then_rest(subject, call,
                                            make_call(op::descend_at, call.tape(), Scalar{call.word("lr")},
                                                      call.natural("count"), Natural(call.ids("params")[0])));
                   }},
                  {{&op::sgd_step},
                   [](Probe& subject, const Call& call) {
                     expect_first_then_rest(subject,
                                            step_call(call.tape(), call.word("lr"), call.ids("params")),
                                            step_call(call.tape(), call.word("lr"), {call.ids("params")[0]}));
                   },
                   [](const Call& call) {
                     return rate_accepted(call) && call.ids("params").size() > 1 && !first_refusal(call);
                   }}}},
      {.name = "sgd_bad_gradient_refused",
       .source = derived(document::sgd, "descend"),
       .says = "A gradient that does not broadcast with the value fails with incompatible-broadcast, and the "
               "entry is unchanged.",
       .cases = gen::tape_calls(op::descend, {.slot = Slot::clashing}),
       .premise = [](const Call& call) { return has_one_entry(call) && clashes(only_entry(call)); },
       .traits = trait::empty,
       .routes = on_entry([](Probe& subject, const Call& call, const Entry&, Word) {
         subject.refused(call, Refusal::incompatible_broadcast);
       })},
      {.name = "sgd_failure_keeps_earlier_updates",
       .source = derived(document::sgd, "step"),
       .says = "When an update fails midway, the parameters before it stay updated and those after it are "
               "not visited.",
       .cases = gen::tape_calls(op::sgd_step,
                                {.rate = Rate::accepted, .slot = Slot::alike, .params = Params::failing}),
       .premise =
           [](const Call& call) {
             return rate_accepted(call) && !first_refusal(call) &&
                    std::ranges::any_of(call.ids("params"),
                                        [&](Index id) { return clashes(call.tape()[id]); });
           },
       .needs = {{"updates before the failure",
                  [](const Call& c) { return !clashes(c.tape()[c.ids("params").front()]); }},
                 {"parameters after the failure",
                  [](const Call& c) { return !clashes(c.tape()[c.ids("params").back()]); }}},
       .routes = {{{&op::sgd_step}, check_failure_midway}}},
  };
  laws[2].routes.push_back({{&op::sgd_update}, check_values_by_update, [grows](const Call& call) {
                              return rate_accepted(call) && !grows.holds(call);
                            }});
  add_cell_laws(laws, grows);
  return laws;
}

}  // namespace kernlaw::laws
