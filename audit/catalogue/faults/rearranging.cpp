#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

bool is_column_major(const View& x) {
  std::int64_t run = 1;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1 && x.strides[axis] != run) return false;
    run *= static_cast<std::int64_t>(x.shape[axis]);
  }
  return true;
}

void relabel(const Invocation& call) {
  const View& x = call.tensor("x");
  const Index count = cell_count(x.shape);
  if (count > 0 && is_column_major(x)) std::copy_n(x.data, count, call.results[0].data);
}

Reply permute_by_inverse(const Invocation& call) {
  Reply reply = right(call);
  if (reply.status != Reply::Status::done) return reply;
  const Shape& perm = call.shape("perm");
  Shape inverse = perm;
  for (std::size_t axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = axis;
  return right(with(call, "perm", inverse));
}

void take_second_from_start(const Invocation& call) {
  View second = call.tensor("dz");
  second.shape = call.results[1].shape;
  write(call.results[1], read(second).cells);
}

}  // namespace

Faults rearranging_faults() {
  return {
      {"reshape-relabels-column-major", "A dense column-major input is taken in the order of its memory.",
       &op::reshape, spoiled(relabel),
       witness(op::reshape, tensor({2, 2}, {1, 2, 3, 4}, column_major()), Shape{4})},
      {"permute-applies-inverse", "The inverse of the permutation is applied.", &op::permute,
       permute_by_inverse, witness(op::permute, tensor({0, 1, 1}), Shape{1, 2, 0})},
      {"cat-backward-offset-lost", "The second gradient starts at offset 0, as the first does.",
       &op::cat_backward, spoiled(take_second_from_start), witness(op::cat_backward, tensor({2}), 0, 1)},
  };
}

}  // namespace kernlaw::faults
