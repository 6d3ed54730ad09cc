#include "core/operations.hpp"

#include <fmt/core.h>

#include "core/layout.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

// The kinds have a namespace of their own, since operations share some of their names.
namespace table {
using enum Kind;
#define LIST(...) \
  { __VA_ARGS__ }
#define OPERATION(name, parameters, results) \
  Operation name##_row() { return {#name, LIST parameters, LIST results, false}; }
#define INNER(name, parameters, results) \
  Operation name##_row() { return {#name, LIST parameters, LIST results, true}; }
#include "core/operations.def"
#undef OPERATION
#undef INNER
}  // namespace table

void validate_shape(const Shape& shape, std::string_view name) {
  for (const Index extent : shape) {
    if (extent > max_index)
      throw InputError(fmt::format("{} has an extent past the limit of 2^32 - 1", name));
  }
}

void validate_tensor(const Tensor& tensor, std::string_view name, bool written) {
  validate_shape(tensor.shape, name);
  const Index count = cell_count(tensor.shape);
  if (count > max_cells) throw InputError(fmt::format("{} is past the limit of 2^28 cells", name));
  if (count != tensor.cells.size()) {
    throw InputError(fmt::format("{} has {} cells, but its shape {} has {}", name, tensor.cells.size(),
                                 show(tensor.shape), count));
  }
  if (placement(tensor).span > 4 * max_cells) {
    throw InputError(fmt::format("the layout of {} spans more than the limit of 2^30 cells", name));
  }
  if ((layout_traits(tensor) & broadcast_layout) == 0) return;
  if (written) throw InputError(fmt::format("{} is written, so its layout may not have a step of 0", name));
  Tensor settled = tensor;
  settle(settled);
  if (settled != tensor)
    throw InputError(fmt::format("the cells of {} differ along an axis of step 0", name));
}

void validate_tape(const Tape& tape) {
  for (const Entry& entry : tape) {
    validate_tensor(entry.value, "a tape entry's value", true);
    if (entry.grad) validate_tensor(*entry.grad, "a tape entry's gradient", false);
    for (const Tensor& saved : entry.saved) validate_tensor(saved, "a saved operand", false);
    if (entry.operands.size() > 2) throw InputError("a tape entry has more than two operands");
  }
}

void validate_number(const mpz_class& number, std::string_view name) {
  if (mpz_sizeinbase(number.get_mpz_t(), 2) > max_number_bits) {
    throw InputError(fmt::format("{} is past the limit of 4,096 bits", name));
  }
}

void validate_argument(const Value& value, const Parameter& parameter) {
  const std::string_view name = parameter.name;
  switch (parameter.kind) {
    case Kind::tensor:
    case Kind::updated:
      return validate_tensor(std::get<Tensor>(value), name, parameter.kind == Kind::updated);
    case Kind::tape:
      return validate_tape(std::get<Tape>(value));
    case Kind::flag:
      if (std::get<Index>(value) > 1) throw InputError(fmt::format("{} must be 0 or 1", name));
      return;
    case Kind::axis:
    case Kind::position:
    case Kind::count:
      if (name == "t" && std::get<Index>(value) > max_adam_step)
        throw InputError("t is past the limit of 10^9");
      if (name == "depth" && std::get<Index>(value) > 28) throw InputError("depth is past the limit of 28");
      if (std::get<Index>(value) > max_index) {
        throw InputError(fmt::format("{} is past the limit of 2^32 - 1", name));
      }
      return;
    case Kind::shape:
    case Kind::permutation:
      return validate_shape(std::get<Shape>(value), name);
    case Kind::ids:
      return static_cast<void>(std::get<Ids>(value));
    case Kind::scalar:
      return static_cast<void>(std::get<Scalar>(value));
    case Kind::natural:
      if (std::get<Natural>(value) < 0) throw InputError(fmt::format("{} is negative", name));
      return validate_number(std::get<Natural>(value), name);
    case Kind::rational:
      validate_number(std::get<Rational>(value).get_num(), name);
      return validate_number(std::get<Rational>(value).get_den(), name);
  }
}

}  // namespace

// Built before any ordinary static object, so that a user's own static laws can name them.
#define OPERATION(name, parameters, results) \
  [[gnu::init_priority(101)]] const Operation op::name = table::name##_row();
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION

const std::vector<const Operation*>& all_operations() {
  static const std::vector<const Operation*> all{
#define OPERATION(name, parameters, results) &op::name,
#include "core/operations.def"
  };
  return all;
}

const Operation& operation_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Operation* operation : all_operations()) {
    if (operation->name == name) return *operation;
    if (!operation->inner) names.emplace_back(operation->name);
  }
  if (name == "matmul" || name == "mm" || name == "gemm")
    throw InputError(fmt::format("unknown operation '{}'; did you mean 'bmm'?", name));
  throw InputError(unknown_name("operation", name, names));
}

void validate(const Call& call) {
  const std::vector<Parameter>& parameters = call.operation->parameters;
  if (call.arguments.size() != parameters.size()) {
    throw InputError(fmt::format("{} takes {} arguments", call.operation->name, parameters.size()));
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    try {
      validate_argument(call.arguments[i], parameters[i]);
    } catch (const std::bad_variant_access&) {
      throw InputError(fmt::format("{} has the wrong type", parameters[i].name));
    }
    const auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor != nullptr && tensor->layout.same_as_previous && !is_alias(call, i)) {
      throw InputError(
          fmt::format("{} is not the same as the read-only tensor before it", parameters[i].name));
    }
  }
}

}  // namespace kernlaw
