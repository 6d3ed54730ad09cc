// From an invocation's arguments to the functions, and back to a reply.
#pragma once

#include "core/operations.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

using In = const Invocation&;

inline Reply reply_of(const Refused& refusal) { return refusal ? Reply::refuse(*refusal) : Reply{}; }

/// Reports the result's shape, and calls write(out) if the room for it has that shape.
template <class Write>
Reply result(In call, const ResultShape& shape, const Write& write) {
  if (!shape) return Reply::refuse(shape.error());
  Reply reply;
  if (!call.results.empty() && call.results[0].shape == *shape) reply = reply_of(write(call.results[0]));
  reply.shapes.emplace_back(*shape);
  return reply;
}

/// Answers an operation whose arguments are a tensor and then indices.
template <auto shape_of, auto run, class... Names>
Reply forward(In call, const Names&... names) {
  const View& x = call.tensor("x");
  return result(call, shape_of(x.shape, call.index(names)...),
                [&](const View& out) { return run(x, call.index(names)..., out); });
}

/// The same, with the forward input's shape after the tensor.
template <auto shape_of, auto run, class... Names>
Reply backward(In call, const Names&... names) {
  const View& dy = call.tensor("dy");
  return result(call, shape_of(dy.shape, call.shape(), call.index(names)...),
                [&](const View& out) { return run(dy, call.index(names)..., out); });
}

void offer_tensor_operations(KernelSubject& to);
void offer_adam(KernelSubject& to);
void offer_bias(KernelSubject& to);

}  // namespace kernlaw::impl
