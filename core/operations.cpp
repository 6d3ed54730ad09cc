#include "core/operations.hpp"

#include <fmt/format.h>

#include <deque>

#include "core/text.hpp"
#include "core/unregistered.hpp"

namespace kernlaw {
namespace {

// The kinds have a namespace of their own, since operations share some of their names.
namespace table {

Shape sliced(const Call& call) {
  Shape shape = call.shape();
  const Index dim = call.index("dim");
  if (dim < shape.size())
    shape[dim] = sliced_extent(shape[dim], call.index("start"), call.index("stop"), call.index("step"));
  return shape;
}

Shape narrowed(const Call& call) {
  Shape shape = call.shape();
  const Shape& given = call.tensor("dy").shape;
  const Index dim = call.index("dim");
  if (dim < shape.size() && dim < given.size()) shape[dim] = given[dim];
  return shape;
}

ShapeRule without(std::string_view axis_argument) {
  return [axis_argument](const Call& call) {
    Shape shape = call.shape();
    if (call.index(axis_argument) < shape.size()) shape.erase(call.index(axis_argument));
    return shape;
  };
}

/// The shape asked for if it has the input's cell count, and one axis if not.
Shape as_many_cells(const Call& call) {
  const Index count = cell_count(call.tensor("x").shape);
  return cell_count(call.shape()) == count ? call.shape() : Shape{count};
}

// A matrix product is left * right, and each of its gradients takes two of these shapes and gives the third.
Axes left() { return {"batch", "n", "k"}; }
Axes right() { return {"batch", "k", "m"}; }
Axes product() { return {"batch", "n", "m"}; }

/// A build gives 2^depth cells.
constexpr IntegerRange depths{0, std::countr_zero(max_cells)};

using enum Kind;
#define LIST(...) \
  { __VA_ARGS__ }
#define OPERATION(name, parameters, results) \
  Signature name##_row() { return {#name, LIST parameters, LIST results}; }
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER

}  // namespace table

/// An operation holds views of its signature's names, so the signature must outlive it.
Operation operation_over(const Signature& kept, bool inner) {
  Operation operation{kept.name, {}, {}, inner, &kept};
  for (const Operand& parameter : kept.parameters)
    operation.parameters.push_back({parameter.name, parameter.kind});
  for (const Operand& output : kept.outputs) {
    if (!output.is_in_place()) operation.results.emplace_back(output.name);
  }
  return operation;
}

Operation operation_with(Signature signature, bool inner) {
  static std::deque<Signature> signatures;
  return operation_over(signatures.emplace_back(std::move(signature)), inner);
}

std::vector<const Operation*>& operation_registry() {
  static std::vector<const Operation*> all{
#define OPERATION(name, parameters, results) &op::name,
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER
  };
  return all;
}

}  // namespace

// Built before any ordinary static object, so that a user's own static laws can name them.
#define OPERATION(name, parameters, results) \
  [[gnu::init_priority(101)]] const Operation op::name = operation_with(table::name##_row(), false);
#define INNER(name, parameters, results) \
  [[gnu::init_priority(101)]] const Operation op::name = operation_with(table::name##_row(), true);
#include "core/operations.def"
#undef OPERATION
#undef INNER

const std::vector<const Operation*>& all_operations() { return operation_registry(); }

std::shared_ptr<const Operation> unregistered_operation(Signature signature) {
  struct Owned {
    Signature signature;
    Operation operation = operation_over(signature, false);
  };
  const std::shared_ptr<const Owned> owned(new Owned{std::move(signature)});
  return {owned, &owned->operation};
}

const Operation& register_operation(Signature signature) {
  if (find_operation(signature.name) != nullptr)
    throw InputError(fmt::format("there is already an operation named '{}'", signature.name));
  return replace_operation(std::move(signature));
}

const Operation& replace_operation(Signature signature) {
  static std::deque<Operation> registered;
  const Operation& added = registered.emplace_back(operation_with(std::move(signature), false));
  std::vector<const Operation*>& all = operation_registry();
  const auto replaced = std::ranges::find(all, added.name, &Operation::name);
  if (replaced == all.end()) {
    all.push_back(&added);
  } else {
    *replaced = &added;
  }
  return added;
}

const Operation* find_operation(std::string_view name) {
  const auto found = std::ranges::find(all_operations(), name, &Operation::name);
  return found == all_operations().end() ? nullptr : *found;
}

const Operation& operation_named(std::string_view name) {
  if (const Operation* found = find_operation(name)) return *found;
  std::vector<std::string> names;
  for (const Operation* operation : all_operations()) {
    if (!operation->inner) names.emplace_back(operation->name);
  }
  if (name == "mm") throw InputError("unknown operation 'mm'; did you mean 'matmul'?");
  throw InputError(unknown_name("operation", name, names));
}

Index sliced_extent(Index extent, Index start, Index stop, Index step) {
  const Index end = std::min(stop, extent);
  if (start >= end) return 0;
  return step == 0 ? 1 : (end - start + step - 1) / step;
}

}  // namespace kernlaw
