// What the two families of SGD laws say about tapes.
#pragma once

#include "generators/families/sgd.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {

/// IEEE's lr < 0, on the bits.
inline bool below_zero(Word rate) { return has_sign(rate) && !is_zero(rate) && !is_nan(rate); }
inline bool rate_accepted(const Call& call) { return !below_zero(call.word("lr")); }

/// Why a step refuses this id of the tape, if it does.
inline std::optional<Refusal> refusal_of(const Tape& tape, Index id) {
  if (id >= tape.size()) return Refusal::unknown_node;
  return tape[id].operands.empty() ? std::nullopt : std::optional(Refusal::not_leaf);
}

/// Why a step refuses the first bad id of the call's list, if there is one.
inline std::optional<Refusal> first_refusal(const Call& call) {
  for (const Index id : call.ids("params")) {
    if (const std::optional<Refusal> why = refusal_of(call.tape(), id)) return why;
  }
  return std::nullopt;
}

inline Call step_call(Tape tape, Word lr, Ids params) {
  return make_call(op::sgd_step, std::move(tape), Scalar{lr}, std::move(params));
}

inline void expect_value(Probe& subject, Index id, const Outcome& walked, const Tensor& expected,
                         Sameness sameness) {
  const Tensor& actual = walked.tensors[id];
  // Making the name takes longer than comparing the cells.
  if (actual.shape == expected.shape && actual.cells == expected.cells) return;
  subject.expect_equal("tape[" + std::to_string(id) + "].value", actual, expected, sameness);
}

/// Both walks ended alike, with the same values.
inline void expect_same_walk(Probe& subject, const Outcome& actual, const Outcome& expected) {
  subject.expect_refusal(actual.refusal, expected.refusal);
  for (std::size_t id = 0; id < expected.tensors.size(); ++id)
    expect_value(subject, id, actual, expected.tensors[id], Sameness::arithmetic);
}

inline const InputClass id_listed_twice{"an id listed twice", [](const Call& call) {
                                          Ids ids = call.ids("params");
                                          std::ranges::sort(ids);
                                          return std::ranges::adjacent_find(ids) != ids.end();
                                        }};

inline const InputClass long_tape{"over 8 entries", [](const Call& call) { return call.tape().size() > 8; }};

inline const std::string id_restriction = "Ids in a list of parameters are below 2^64.";

}  // namespace kernlaw::laws
