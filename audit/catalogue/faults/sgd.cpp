#include <cmath>

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

Entry leaf(const Tensor& value, const std::optional<Tensor>& grad) {
  return {{}, value.shape, value, {}, grad};
}

/// Which cells of p a fault touches: the whole vectors, or what is left after at least one.
enum class Part : std::uint8_t { body, tail };

Kernel updating(Part part, float (*update)(float p, float g, float lr)) {
  return [part, update](const Invocation& call) {
    const View& p = call.tensor("p");
    const Cells before = cells_of(p);
    Reply reply = right(call);
    if (reply.status != Reply::Status::done || before.size() < lanes) return reply;
    const View g = stretched(call.tensor("g"), p.shape);
    const float lr = float_of(call.word("lr"));
    const Index body = before.size() / lanes * lanes;
    const Index end = part == Part::body ? body : before.size();
    for (Index i = part == Part::body ? 0 : body; i < end; ++i)
      cell(p, i) = update(before[i], cell(g, i), lr);
    return reply;
  };
}

float unchanged(float p, float /*g*/, float /*lr*/) { return p; }
float fused(float p, float g, float lr) { return std::fma(-lr, g, p); }

Reply fill_empty_slots(const Invocation& call) {
  float zero = 0;
  TapeView tape = call.tape();
  for (EntryView& entry : tape) {
    if (!entry.grad) entry.grad = contiguous(&zero, {});
  }
  return right(with(call, "tape", std::move(tape)));
}

void clear_gradients(const Invocation& call) {
  for (const Index id : call.ids("params")) {
    if (const auto& grad = call.tape()[id].grad) write(*grad, std::vector<Word>(cell_count(grad->shape)));
  }
}

Reply update_before_checking(const Invocation& call) {
  Ids good;
  for (const Index id : call.ids("params")) {
    if (id >= call.tape().size() || !call.tape()[id].operands.empty()) {
      right(with(call, "params", good));
      break;
    }
    good.push_back(id);
  }
  return right(call);
}

/// Steps through the list of parameters as `mistake` leaves it.
Kernel relisting(void (*mistake)(Ids& params, Index entries)) {
  return [mistake](const Invocation& call) {
    Ids params = call.ids("params");
    mistake(params, call.tape().size());
    return right(with(call, "params", std::move(params)));
  };
}

void count_from_newest(Ids& params, Index entries) {
  for (Index& id : params) id = id < entries ? entries - 1 - id : id;
}

void drop_repeats(Ids& params, Index /*entries*/) {
  Ids distinct;
  for (const Index id : params) {
    if (std::ranges::count(distinct, id) == 0) distinct.push_back(id);
  }
  params = distinct;
}

Reply ignore_gradient_strides(const Invocation& call) {
  TapeView tape = call.tape();
  std::vector<Cells> copies;
  copies.reserve(tape.size());
  for (EntryView& entry : tape) {
    if (!entry.grad) continue;
    const View dense = contiguous(entry.grad->data, entry.grad->shape);
    entry.grad = contiguous(copies.emplace_back(misread(call, dense, dense.strides)).data(), dense.shape);
  }
  return right(with(call, "tape", std::move(tape)));
}

Reply refuse_empty_list(const Invocation& call) {
  Reply reply = right(call);
  const bool refuses = reply.status == Reply::Status::done && call.ids("params").empty();
  return refuses ? Reply::refuse(Refusal::invalid_argument) : reply;
}

}  // namespace

Faults sgd_faults() {
  return {
      {"sgd-negative-rate-accepted", "The rate is not checked.", &op::sgd_update,
       [](Invocation call) {
         call.operation = &op::descend_cells;
         return right(call);
       },
       witness(op::sgd_update, tensor({0}), tensor({0}), -1.0F)},
      {"sgd-negative-zero-refused", "Any rate with the sign bit is refused.", &op::sgd_update,
       [](const Invocation& call) {
         return has_sign(call.word("lr")) ? Reply::refuse(Refusal::invalid_learning_rate) : right(call);
       },
       witness(op::sgd_update, tensor({0}), tensor({0}), -0.0F)},
      {"sgd-nan-rate-refused", "The rate must compare as at least 0, which NaN does not.", &op::sgd_update,
       [](const Invocation& call) {
         return is_nan(call.word("lr")) ? Reply::refuse(Refusal::invalid_learning_rate) : right(call);
       },
       witness(op::sgd_update, tensor({0}), tensor({0}), float_of(quiet_nan))},
      {"sgd-body-not-stored", "Full vectors of 8 cells are computed and never stored.", &op::sgd_update,
       updating(Part::body, unchanged), witness(op::sgd_update, tensor({8}), tensor({8}), 1.0F)},
      {"sgd-tail-fused", "After at least one full vector of 8 cells, the tail alone is rounded once.",
       &op::sgd_update, updating(Part::tail, fused),
       witness(op::sgd_update, tensor({9}, {1}), tensor({9}, {10}), 0.1F), freedom::fma},
      {"sgd-tail-skipped", "After at least one full vector of 8 cells, the tail is not updated.",
       &op::sgd_update, updating(Part::tail, unchanged),
       witness(op::sgd_update, tensor({9}), tensor({9}), 1.0F)},
      {"sgd-updates-before-checking",
       "Parameters are updated as they are checked, so a refused step changes the tape.", &op::sgd_step,
       update_before_checking, witness(op::sgd_step, Tape{leaf(tensor({}), tensor({}))}, 1.0F, Ids{0, 1})},
      {"sgd-empty-slot-as-zeros", "A parameter without a gradient descends by a gradient of zeros.",
       &op::sgd_step, fill_empty_slots,
       witness(op::sgd_step, Tape{leaf(tensor({}), std::nullopt)}, float_of(infinity), Ids{0}), freedom::none,
       true},
      {"sgd-gradient-cleared", "The step clears each parameter's gradient.", &op::sgd_step,
       spoiled(clear_gradients), witness(op::sgd_step, Tape{leaf(tensor({}), tensor({}))}, 1.0F, Ids{0})},
      {"sgd-ids-from-newest", "Ids are counted from the newest entry.", &op::sgd_step,
       relisting(count_from_newest),
       witness(op::sgd_step, Tape{leaf(tensor({}), tensor({})), leaf(tensor({0}), std::nullopt)}, 1.0F,
               Ids{0})},
      {"sgd-repeats-dropped", "A parameter that is listed twice descends once.", &op::sgd_step,
       relisting(drop_repeats), witness(op::sgd_step, Tape{leaf(tensor({}), tensor({}))}, 1.0F, Ids{0, 0})},
      {"sgd-list-reversed", "The parameters are checked and updated from the last to the first.",
       &op::sgd_step, relisting([](Ids& params, Index) { std::ranges::reverse(params); }),
       witness(op::sgd_step, Tape{leaf(tensor({}), tensor({})), leaf(tensor({0}), tensor({2}))}, 1.0F,
               Ids{0, 1}),
       freedom::check_order | freedom::refuse_unusual},
      {"sgd-step-ignores-strides", "Each gradient is taken to be contiguous.", &op::sgd_step,
       ignore_gradient_strides,
       witness(op::sgd_step, Tape{leaf(tensor({2}), tensor({2}, {1}, first_axis_step(2)))}, 1.0F, Ids{0})},
      {"sgd-empty-list-refused", "A step without parameters is refused.", &op::sgd_step, refuse_empty_list,
       witness(op::sgd_step, Tape{}, 0.0F, Ids{}), freedom::refuse_unusual},
      {"sgd-rate-checked-first", "The rate is checked before the parameters.", &op::sgd_step,
       [](const Invocation& call) {
         return float_of(call.word("lr")) < 0 ? Reply::refuse(Refusal::invalid_learning_rate) : right(call);
       },
       witness(op::sgd_step, Tape{}, -1.0F, Ids{0}), freedom::check_order},
  };
}

}  // namespace kernlaw::faults
