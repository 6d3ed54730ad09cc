// The implementation as a subject, and its offers of slicing and SGD.

#include "impl/operations/build.hpp"
#include "impl/operations/sgd.hpp"
#include "impl/subject/offers.hpp"

namespace kernlaw::impl {
namespace {

static_assert(sizeof(unsigned long) == sizeof(Index), "GMP converts through unsigned long");

Reply numbers(std::initializer_list<Index> first, const Shape& extents = {}) {
  Reply reply;
  reply.numbers.reserve(first.size() + extents.size());
  for (const Index number : first) reply.numbers.emplace_back(number);
  for (const Index extent : extents) reply.numbers.emplace_back(extent);
  return reply;
}

/// Calls answer with the named arguments as 64-bit numbers, or declines if one is larger.
template <class Answer, class... Names>
Reply with_naturals(In call, const Answer& answer, const Names&... names) {
  if (!(call.natural(names).fits_ulong_p() && ...)) return Reply::decline();
  return answer(Index{call.natural(names).get_ui()}...);
}

void offer_slices(KernelSubject& to) {
  to.offer(op::slice,
           [](In call) { return forward<slice_shape, slice>(call, "dim", "start", "stop", "step"); });
  to.offer(op::narrow, [](In call) { return forward<narrow_shape, narrow>(call, "dim", "start", "length"); });
  to.offer(op::select, [](In call) { return forward<select_shape, select>(call, "dim", "index"); });
  to.offer(op::slice_backward, [](In call) {
    return backward<slice_backward_shape, slice_backward>(call, "dim", "start", "stop", "step");
  });
  to.offer(op::narrow_backward,
           [](In call) { return backward<narrow_backward_shape, narrow_backward>(call, "dim", "start"); });
  to.offer(op::select_backward,
           [](In call) { return backward<select_backward_shape, select_backward>(call, "dim", "index"); });
}

Reply plan_numbers(const Plan& found, const Shape& output = {}) {
  const auto& [around, run] = found;
  if (!around.fits) return Reply::decline();
  return numbers({around.outer, around.extent, around.inner, run.start, run.step, run.length}, output);
}

template <auto planner>
auto plan_call(In call) {
  return planner(call.shape(), call.index("dim"), call.index("start"), call.index("stop"),
                 call.index("step"));
}

void offer_plans(KernelSubject& to) {
  to.offer(op::bounds, [](In call) {
    const auto answer = [](Index extent, Index start, Index stop) {
      const Bounds range = bounds(extent, start, stop);
      return numbers({range.low, range.high});
    };
    return with_naturals(call, answer, "extent", "start", "stop");
  });
  to.offer(op::length, [](In call) {
    const auto answer = [](Index start, Index stop, Index step) {
      return numbers({length({start, stop}, step)});
    };
    return with_naturals(call, answer, "start", "stop", "step");
  });
  to.offer(op::view, [](In call) {
    const AxisView around = view(call.shape(), call.index("dim"));
    return around.fits ? numbers({around.outer, around.extent, around.inner}) : Reply::decline();
  });
  to.offer(op::resized, [](In call) {
    return numbers({}, resized(call.shape(), call.index("dim"), call.index("other")));
  });
  to.offer(op::dropped, [](In call) { return numbers({}, dropped(call.shape(), call.index("dim"))); });
  to.offer(op::plan_of, [](In call) { return plan_numbers(plan_call<plan_of>(call)); });
  to.offer(op::plan, [](In call) {
    const auto planned = plan_call<plan>(call);
    return planned ? plan_numbers(planned->plan, planned->output) : Reply::refuse(planned.error());
  });
}

template <auto run>
Reply build_call(In call) {
  const View& source = call.tensor("source");
  if (source.shape.size() != 1 || !std::has_single_bit(source.shape[0]))
    return Reply::refuse(Refusal::shape_mismatch);
  const Natural& asked = call.natural("splits");
  const Index splits = asked.fits_ulong_p() ? asked.get_ui() : UINT64_MAX;
  const Index slots = Index{1} << call.index("depth");
  const auto answer = [&](Index outer, Index extent, Index inner, Index start, Index step, Index length,
                          Index count, Index base) {
    return result(call, Shape{slots}, [&](const View& out) {
      run({{outer, extent, inner}, {start, step, length}}, {count, base, splits}, source, {out.data, slots});
      return Refused{};
    });
  };
  return with_naturals(call, answer, "outer", "extent", "inner", "start", "step", "length", "count", "base");
}

float rate(In call) { return float_of(call.word("lr")); }

std::vector<TapeEntry> entries(In call) {
  std::vector<TapeEntry> tape;
  tape.reserve(call.tape().size());
  for (const EntryView& entry : call.tape()) tape.push_back({entry.operands.size(), entry.value, entry.grad});
  return tape;
}

/// Calls update(tape, room), and reports which values moved to their results.
template <class Update>
Reply walk(In call, const Update& update) {
  std::vector<TapeEntry> tape = entries(call);
  std::vector<std::optional<Shape>> shapes(tape.size());
  Reply reply = reply_of(update(tape, [&](std::size_t place, const Shape& shape) {
    shapes[place] = shape;
    return call.results.at(place);
  }));
  reply.shapes = std::move(shapes);
  return reply;
}

void offer_updates(KernelSubject& to) {
  using Entries = std::span<TapeEntry>;
  to.offer(op::sgd_update,
           [](In call) { return reply_of(sgd_update(call.tensor("p"), call.tensor("g"), rate(call))); });
  to.offer(op::descend_cells,
           [](In call) { return reply_of(descend_cells(call.tensor("p"), call.tensor("g"), rate(call))); });
  to.offer(op::sgd_step, [](In call) {
    return walk(call, [&](Entries tape, const Room& room) {
      return sgd_step(tape, rate(call), call.ids("params"), room);
    });
  });
  to.offer(op::descend, [](In call) {
    if (call.tape().size() != 1) return Reply::refuse(Refusal::invalid_argument);
    return walk(call, [&](Entries tape, const Room& room) { return descend(tape, 0, rate(call), room); });
  });
  to.offer(op::descend_at, [](In call) {
    const auto answer = [&](Index count, Index id) {
      return walk(call, [&](Entries tape, const Room& room) {
        return descend_at(tape, rate(call), count, id, room);
      });
    };
    return with_naturals(call, answer, "count", "id");
  });
  to.offer(op::descend_all, [](In call) {
    const auto answer = [&](Index count) {
      return walk(call, [&](Entries tape, const Room& room) {
        return descend_all(tape, rate(call), count, call.ids("params"), room);
      });
    };
    return with_naturals(call, answer, "count");
  });
}

void offer_refusals(KernelSubject& to) {
  to.offer(op::rate_refusal, [](In call) { return reply_of(rate_refusal(rate(call))); });
  to.offer(op::leaf_refusal, [](In call) {
    if (call.tape().size() != 1) return Reply::refuse(Refusal::invalid_argument);
    return reply_of(leaf_refusal(entries(call).front()));
  });
  to.offer(op::refusal_at, [](In call) {
    const auto answer = [&](Index count, Index id) { return reply_of(refusal_at(entries(call), count, id)); };
    return with_naturals(call, answer, "count", "id");
  });
  to.offer(op::params_refusal, [](In call) {
    const auto answer = [&](Index count) {
      return reply_of(params_refusal(entries(call), count, call.ids("params")));
    };
    return with_naturals(call, answer, "count");
  });
}

}  // namespace

std::unique_ptr<KernelSubject> subject() {
  auto made = std::make_unique<KernelSubject>();
  offer_slices(*made);
  offer_plans(*made);
  made->offer(op::build, build_call<build>);
  made->offer(op::scatter_build, build_call<scatter_build>);
  offer_updates(*made);
  offer_refusals(*made);
  offer_tensor_operations(*made);
  offer_bias(*made);
  offer_adam(*made);
  for (auto& [operation, limits] : made->info().offers) {
    if (!operation->inner && !operation->results.empty())
      limits.out_layouts = offset_layout | permuted_layout | stepped_layout | reversed_layout;
  }
  made->info().details = {{"simd", simd_target()}, {"threads", std::to_string(threads())}};
  made->info().elements = {bit_exact_dtypes.begin(), bit_exact_dtypes.end()};
  made->info().is_ours = true;
  return made;
}

}  // namespace kernlaw::impl
