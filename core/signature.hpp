// What an operation takes and gives. Generic code goes by this, and never by what a parameter is called.
#pragma once

#include "core/dtype.hpp"

#include <cmath>
#include <memory>

namespace kernlaw {

namespace formulas {
struct Program;
}

/// The largest extent, and the largest integer argument.
inline constexpr Index max_index = UINT32_MAX;

/// The names of the axes of a tensor whose rank is fixed. Axes of one name have one extent.
using Axes = std::vector<std::string>;
using AxisExtents = std::map<std::string_view, Index>;

/// The values that an integer may have. Any other is bad input, and never reaches a subject.
struct IntegerRange {
  Index least = 0;
  Index most = max_index;
};

/// The shape that an argument has in a valid call, given the other arguments.
using ShapeRule = std::function<Shape(const Call&)>;

/// Marks the position at which a run of rows ends, and names the one at which it starts.
struct EndOfRun {
  std::string start;
};

/// Marks a permutation that the operation undoes, so that its tensor has the permuted axes.
struct Undone {};

/// The values that are drawn for a formula's scalar, or for the cells of its tensor. Others can be judged
/// too.
struct ValueDomain {
  float least = -float_of(largest_finite);
  float most = float_of(largest_finite);
  /// One more value, such as -inf. A NaN stands for any.
  std::optional<Word> besides{};

  bool holds(Word word) const {
    return (float_of(word) >= least && float_of(word) <= most) || (besides && same_number(word, *besides));
  }
  bool has_range() const { return least != ValueDomain{}.least || most != ValueDomain{}.most; }
  bool operator==(const ValueDomain&) const = default;
};

/// A parameter or an output.
struct Operand {
  std::string name;
  Kind kind = Kind::tensor;
  std::variant<std::monostate, Axes, IntegerRange, ShapeRule, EndOfRun, Undone> constraint;
  /// A tensor's type, if that is not the run's.
  std::optional<Element> element{};
  std::optional<ValueDomain> domain{};
  /// The user's word for it, such as "grad of weight", if that is not its name.
  std::string label{};
  /// For an integer that chooses among values, the text of each.
  std::vector<std::string> choices{};
  /// The tensor is always contiguous and has its own memory, as a module's parameter does.
  bool is_contiguous = false;

  /// Null unless its constraint is of that type.
  template <class Constraint>
  const Constraint* get() const {
    return std::get_if<Constraint>(&constraint);
  }
  const std::string& shown_name() const { return label.empty() ? name : label; }
  IntegerRange range() const { return get<IntegerRange>() ? *get<IntegerRange>() : IntegerRange{}; }
  bool is_tensor() const { return kind == Kind::tensor || kind == Kind::updated; }
  bool holds_integers() const { return element && is_integer(*element); }
  bool is_in_place() const { return kind == Kind::updated || kind == Kind::tape; }
};

struct Signature {
  /// `results` are the fresh outputs. Throws InputError if the declarations make no sense.
  Signature(std::string name, std::vector<Operand> parameters, std::vector<Operand> results,
            std::shared_ptr<const formulas::Program> formula = nullptr);

  std::string name;
  std::vector<Operand> parameters;
  /// In the order of Outcome::tensors: the fresh results, then the parameters that are written in place.
  std::vector<Operand> outputs;
  /// Every named axis, in the order in which the parameters first have them.
  Axes axes;
  /// Null unless a formula defines the operation. Only then may a tensor have a type of its own.
  std::shared_ptr<const formulas::Program> formula;

  /// Whether it has a tensor of the run's type.
  bool takes_tensors() const {
    return std::ranges::any_of(parameters, [](const Operand& parameter) {
      return (parameter.is_tensor() && !parameter.element) || parameter.kind == Kind::tape;
    });
  }
};

/// Throws InputError if the operation was made by hand, and never registered.
const Signature& signature_of(const Operation& operation);

inline bool is_formula(const Operation& operation) {
  return operation.signature != nullptr && operation.signature->formula != nullptr;
}

/// Whether the operation's tensors of values may have the type.
inline bool takes_dtype(const Operation& operation, Element dtype) {
  return is_formula(operation) ? is_run_dtype(dtype) : has_bit_exact_operations(dtype);
}
/// The reason to give for a float that an operation does not take.
inline constexpr std::string_view only_formulas_take_it =
    "a bit-exact operation takes only float32, bfloat16 and float16, and other types are for formulas";

/// A formula's scalar, which remembers the number unless that is a float32.
inline Scalar given_scalar(double number) {
  const auto rounded = static_cast<float>(number);
  return {word_of(rounded),
          std::isfinite(rounded) && rounded != number ? std::optional(number) : std::nullopt};
}

/// The user's word for a parameter or a result. Any other name is given back as it is.
std::string label_of(const Operation& operation, std::string_view name);

/// "bmm(x[batch, n, k], y[batch, k, m]) -> out[batch, n, m]".
std::string show(const Signature& signature);

/// Each named axis's extent. Nothing if a tensor has another rank, or two disagree on an axis.
std::optional<AxisExtents> axis_extents(const Call& call);
/// Gives these axes the extents of a shape of their rank.
void set_extents(AxisExtents& extents, const Axes& axes, const Shape& shape);
Shape shape_over(const Axes& axes, const AxisExtents& extents);

}  // namespace kernlaw
