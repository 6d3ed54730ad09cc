#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/repeats.hpp"
#include "core/room.hpp"
#include "core/tensor_names.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

void validate_shape(const Shape& shape, std::string_view name) {
  for (const Index extent : shape) {
    if (extent > max_index)
      throw InputError(fmt::format("{} has an extent past the limit of 2^32 - 1", name));
  }
}

void validate_tensor(const Tensor& tensor, std::string_view name, bool written) {
  validate_shape(tensor.shape, name);
  const Index count = cell_count(tensor.shape);
  if (count > cell_limit) require_room(count, name);
  if (count != tensor.cells.size()) {
    throw InputError(fmt::format("{} has {} cells, but its shape {} has {}", name, tensor.cells.size(),
                                 show(tensor.shape), count));
  }
  if (const std::string_view limit = exceeded_span_limit(tensor.shape, placement(tensor)); !limit.empty())
    throw InputError(fmt::format("the layout of {} spans more than the limit of {}", name, limit));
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

void validate_integer(Index value, const Operand& parameter) {
  const auto [least, most] = parameter.range();
  if (value < least) throw InputError(fmt::format("{} is below the limit of {}", parameter.name, least));
  if (value <= most) return;
  std::string limit = most == max_index ? "2^32 - 1" : std::to_string(most);
  if (most >= 1'000'000 && limit == "1" + std::string(limit.size() - 1, '0'))
    limit = fmt::format("10^{}", limit.size() - 1);
  throw InputError(fmt::format("{} is past the limit of {}", parameter.name, limit));
}

void validate_argument(const Value& value, const Operand& parameter) {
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
      return validate_integer(std::get<Index>(value), parameter);
    case Kind::shape:
    case Kind::permutation:
      return validate_shape(std::get<Shape>(value), name);
    case Kind::ids:
      std::ignore = std::get<Ids>(value);
      return;
    case Kind::scalar:
      std::ignore = std::get<Scalar>(value);
      return;
    case Kind::natural:
      if (std::get<Natural>(value) < 0) throw InputError(fmt::format("{} is negative", name));
      return validate_number(std::get<Natural>(value), name);
    case Kind::rational:
      validate_number(std::get<Rational>(value).get_num(), name);
      return validate_number(std::get<Rational>(value).get_den(), name);
  }
}

void validate_cells(const Tensor& tensor, const std::string& name) {
  if (is_float(tensor.element) && !is_narrow_float(tensor.element)) return;
  // Cutting a block at once is the quicker way to find that every cell is a value.
  constexpr Index block_cells = 4096;
  std::vector<Word> values;
  Index first = 0;
  for (; first < tensor.cells.size() && dtype_of(tensor.element).has_nan(); first += values.size()) {
    const auto block =
        std::span(tensor.cells).subspan(first, std::min(block_cells, tensor.cells.size() - first));
    values.assign(block.begin(), block.end());
    cut_to(values, tensor.element);
    if (!std::equal(values.begin(), values.end(), block.data())) break;
  }
  for (const Word cell : std::span(tensor.cells).subspan(first)) {
    if (is_value_of(tensor.element, cell)) continue;
    throw InputError(fmt::format(
        "{} holds {}, which is no {}{}", name, is_integer(tensor.element) ? decimal(cell) : show_word(cell),
        name_of(tensor.element), dtype_of(tensor.element).bits < 32 ? "" : " up to 2^24"));
  }
}

void validate_dtypes(const Call& call) {
  const std::vector<std::string> names = tensor_names(call);
  const Element dtype = element_of(call);
  if (!is_run_dtype(dtype))
    throw InputError(fmt::format("only a tensor that its formula declares so can be {}", name_of(dtype)));
  if (!takes_dtype(*call.operation, dtype))
    throw InputError(
        fmt::format("{} takes no {}: {}", call.operation->name, name_of(dtype), only_formulas_take_it));
  std::size_t i = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    const std::string& name = names[i++];
    const std::optional<std::size_t> place = call.operation->find(name);
    const std::optional<Element> own =
        place ? signature_of(*call.operation).parameters[*place].element : std::nullopt;
    if (own && tensor.element != *own)
      throw InputError(
          fmt::format("{} is {}, and should be {}", name, name_of(tensor.element), name_of(*own)));
    if (!own && tensor.element != dtype) {
      throw InputError(fmt::format("{} is {} and {} is {}, but a call's tensors have one type", name,
                                   name_of(tensor.element),
                                   is_formula(*call.operation) ? "another" : names.back(), name_of(dtype)));
    }
    validate_cells(tensor, name);
  });
}

void validate_repeats(const Call& call) {
  const Axes& axes = signature_of(*call.operation).axes;
  const std::optional<AxisExtents> extents = axis_extents(call);
  for (const Repeat& repeat : call.arrangement.repeats) {
    if (!extents || repeat.axis >= axes.size() ||
        std::ranges::count(call.arrangement.repeats, repeat.axis, &Repeat::axis) > 1)
      throw InputError("each repeat needs a named axis of its own");
    const Index distinct = extents->at(axes[repeat.axis]);
    if (distinct == 0 || distinct > std::min(repeat.extent, most_distinct_slices) ||
        repeat.extent > max_index)
      throw InputError(fmt::format("{} cannot repeat {} slices {} times in all", axes[repeat.axis], distinct,
                                   repeat.extent));
  }
  const Call whole = whole_outline(call);
  for_each_tensor(whole, [](const Tensor& tensor, bool) {
    require_room(cell_count(tensor.shape), "a tensor with its repeats", bytes_for_a_repeated_cell);
    if ((layout_traits(tensor) & aliased_layout) != 0)
      throw InputError("in a call with repeats, no tensor may be a view of another");
  });
}

void validate_arrangement(const Call& call) {
  const Arrangement& arrangement = call.arrangement;
  if (!arrangement.repeats.empty()) validate_repeats(call);
  if ((result_traits(call) & broadcast_layout) != 0)
    throw InputError("a result is written, so its layout may not have a step of 0");
  const std::optional<Fence>& fence = arrangement.fence;
  const Index most = aligned_cells(element_of(call));
  if (fence && (!std::has_single_bit(fence->alignment) || fence->alignment > most))
    throw InputError(fmt::format("a fence's alignment must be a power of two up to {}", most));
}

}  // namespace

void validate(const Call& call) {
  const std::vector<Operand>& parameters = signature_of(*call.operation).parameters;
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
    if (tensor != nullptr && tensor->layout.overlap != Overlap::none && !overlaps_previous(call, i)) {
      throw InputError(
          fmt::format("{} is not that view of the read-only tensor before it", parameters[i].name));
    }
  }
  validate_dtypes(call);
  validate_arrangement(call);
}

}  // namespace kernlaw
