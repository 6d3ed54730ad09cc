// The families of laws, one to a file, and what they have in common.
#pragma once

#include "generators/families/slice.hpp"
#include "laws/engine/law.hpp"

namespace kernlaw::laws {

namespace trait = gen::trait;
using Laws = std::deque<Law>;

/// What all_laws() gives. Add to it only before any run: it is read without a lock.
Laws& registry();
/// Adds each to the registry, in the place of any law of its name.
void replace_laws(Laws laws);

Laws sgd_descent();
Laws sgd_refusals();
Laws slice_bounds();
Laws slice_plans();
Laws slice_operations();
Laws slice_builds();
Laws tensor_arithmetic();
Laws tensor_reductions();
Laws tensor_rearranging();
Laws tensor_products();
Laws tensor_gradients();
Laws tensor_rows();
Laws tensor_shapes();
Laws tensor_index_maps();
Laws adam_scalars();
Laws bias_gradient();
Laws shipped_formulas();

/// What makes the laws that every public operation has.
struct OperationLaws {
  Source source;
  /// What each cell is.
  std::string cells;
  gen::Family valid;
  gen::Traits traits = 0;
  std::vector<InputClass> needs;
  /// Which calls are refused, and how. Empty if none is.
  std::string refusals;
  gen::Family invalid;
  std::vector<Refusal> kinds;
  /// Holds a part of the call alone to the whole call's answer, where no law of its own does.
  void (*in_a_batch)(Probe& subject, const Call& call, const Outcome& first) = nullptr;
};

/// Adds OP_cells, OP_same_bits and OP_refusals.
void add_operation_laws(Laws& laws, const OperationLaws& operation);

/// Adds OP_accuracy, for an operation whose model has that criterion. `ordinary` draws ordinary inputs.
void add_accuracy_law(Laws& laws, const Source& source, gen::Family ordinary, gen::Traits traits);

/// Registers an operation and its model, with the laws OP_cells and OP_same_bits on calls that are drawn from
/// the signature. `cells` says what each cell is. The model sees only calls whose named axes agree, and gives
/// the signature's outputs in order. On InputError nothing has been registered.
const Operation& define_operation(Signature signature, std::string cells,
                                  std::function<oracle::Model(const Call&)> model);

bool is_valid(const Call& call);

/// The shape of an operation's x, which its gradient and the inner definitions take as an argument.
inline const Shape& input_shape(const Call& call) {
  return call.operation->find("x") ? call.tensor("x").shape : call.shape();
}
inline bool has_axis(const Call& call) { return call.index("dim") < input_shape(call).size(); }
inline Index extent_of(const Call& call) { return input_shape(call)[call.index("dim")]; }

/// Whether `dim` is the first axis of that shape, a middle one or the last.
std::vector<InputClass> axis_classes();
std::vector<InputClass> joined(std::vector<InputClass> classes, const std::vector<InputClass>& more);

/// The same arguments for another operation with the same parameters.
inline Call as(const Operation& operation, Call call) {
  call.operation = &operation;
  return call;
}

inline Shape shape_of(const std::vector<Natural>& extents, std::size_t first = 0) {
  Shape shape;
  for (std::size_t i = first; i < extents.size(); ++i) shape.push_back(extents[i].get_ui());
  return shape;
}

/// The numbers that an inner definition gives, of which there must be at least `least`.
const std::vector<Natural>& numbers(Probe& subject, const Call& call, std::size_t least);

/// gen::counting in the case's type, and the position that one of its cells came from.
Tensor positions(const Probe& subject, const Shape& shape);
Index position_in_counting(Probe& subject, Word cell);

/// A float32 result as the case's type stores it.
Word stored(const Probe& subject, Word result);

/// The product of the extents from `from` up to `to`.
Natural product(const Shape& shape, Index from = 0, Index to = max_rank);

/// What `tensor` gives at each cell of a shape that it broadcasts to.
Tensor spread(const Tensor& tensor, const Shape& shape);

/// The rows of `axis` from `first` on, and the tensor with axes i and j exchanged. Both are contiguous.
Tensor window(const Tensor& tensor, Index axis, Index first, Index length);
Tensor transposed(const Tensor& tensor, Index i, Index j);

/// A number below `rows` that the call's first tensor decides, so that a stored case replays.
Index some_row(const Call& call, Index rows);

inline constexpr gen::Traits everyday_tensors =
    trait::words | trait::layouts | trait::empty | trait::past_tile;
inline constexpr gen::Traits all_tensors = everyday_tensors | trait::high_rank | trait::large;

/// The rows that stand for one row alone on an axis of a call's first tensor, which has `extent` of them:
/// one, unless the subject's limits on axes ask for more.
Index fewest_rows(Probe& subject, const Call& call, std::size_t axis, Index extent);

}  // namespace kernlaw::laws
