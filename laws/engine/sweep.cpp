#include "laws/engine/sweep.hpp"

namespace kernlaw {

bool is_sweepable(const Law& law) { return law.cases.operation == &op::rate_refusal && law.cases.draw; }

Swept sweep_rates(const Law& law, Subject& subject, Index block) {
  constexpr Index block_size = (Index{1} << 32) / sweep_blocks;
  Call call = make_call(op::rate_refusal, Scalar{word_of(-1.0F)});
  const bool refuses = law.premise(call);
  Invocation invocation{{&op::rate_refusal, {Scalar{}}}, {}, {}};
  Swept swept;
  for (Index word = block * block_size; word < (block + 1) * block_size && !swept.suspect; ++word) {
    const Scalar rate{static_cast<Word>(word)};
    std::get<Scalar>(call.arguments[0]) = rate;
    std::get<Scalar>(invocation.arguments[0]) = rate;
    if (!law.premise(call)) continue;
    const Reply reply = subject.run(invocation);
    const bool holds =
        refuses ? reply.status == Reply::Status::refused && reply.refusal == Refusal::invalid_learning_rate
                : reply.status == Reply::Status::done;
    if (holds) {
      ++swept.rates;
    } else {
      swept.suspect = call;
    }
  }
  return swept;
}

}  // namespace kernlaw
