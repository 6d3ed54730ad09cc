// One of the many kernels that evaluate a formula rightly. It works from the formula as written, so it shares
// neither the checker's rewriting nor any rule with the judge.
#pragma once

#include "draws.hpp"

namespace kernlaw::oracle::intervals {

class AnyKernel {
 public:
  AnyKernel(Draws& draws, const Call& call, const formulas::Sizes& sizes, Element element, Freedoms allowed)
      : draws_(draws), program_(formulas::program_of(*call.operation)), element_(element), allowed_(allowed) {
    for (std::size_t axis = 0; axis < program_.axes.size(); ++axis)
      extents_[program_.axes[axis]] = sizes.extents[axis];
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      Array& array = arrays_[program_.parameters[i].name];
      if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i])) {
        array = {tensor->shape, {}, is_integer(tensor->element)};
        for (const Word cell : tensor->cells) array.cells.push_back(float_of(cell));
      } else if (const auto* scalar = std::get_if<Scalar>(&call.arguments[i])) {
        array.cells = {is_wide() && scalar->given ? *scalar->given : float_of(scalar->word)};
      } else {
        array = {{}, {static_cast<double>(sizes.integers[i])}, true};
      }
    }
  }

  std::vector<Tensor> outputs() {
    std::map<std::string, Tensor> stored;
    const std::vector<Operand>& outputs = signature_of(operation_named(program_.name())).outputs;
    for (const formulas::syntax::Statement& statement : program_.written.statements) {
      if (statement.form != formulas::syntax::Statement::Form::assignment) continue;
      Array array;
      for (const auto& index : statement.indices) array.shape.push_back(extents_.at(index.axis.text));
      for_each_cell(statement.indices, 0, [&] { array.cells.push_back(value(statement.value)); });
      const auto output = std::ranges::find(outputs, statement.name.text, &Operand::name);
      defined_.push_back(array.cells);
      if (output != outputs.end()) stored[output->name] = written_out(array, *output);
      arrays_[statement.name.text] = std::move(array);
    }
    std::vector<Tensor> tensors;
    for (const Operand& output : outputs) tensors.push_back(stored.at(output.name));
    return tensors;
  }

  /// After `outputs`: the cells of each assignment, before any rounding to a result's type.
  const std::vector<std::vector<double>>& defined() const { return defined_; }

 private:
  using Expression = formulas::syntax::Expression;
  using Form = Expression::Form;
  struct Array {
    Shape shape;
    std::vector<double> cells;
    bool is_whole = false;
  };

  bool uses(Freedoms freedom) { return (allowed_ & freedom) != 0 && !draws_.one_in(4); }
  bool is_wide() { return width_ == 0 || (width_ == 1 && draws_.one_in(2)); }
  double flushed(double x) { return std::abs(x) < 0x1p-126 && uses(freedom::flush) ? 0 * x : x; }
  double accumulated(double x) { return flushed(is_wide() ? x : static_cast<float>(x)); }
  double in_16_bits(double x) const {
    const double nearest = nearest_value(x, element_);
    return std::isinf(nearest) && element_ == Element::float16 && (allowed_ & freedom::half_overflow) == 0
               ? x
               : nearest;
  }
  double stored(double x) { return uses(freedom::half_steps) ? in_16_bits(x) : x; }
  /// A kernel may skip a product with 0.
  double product_of(double a, double b) { return (a == 0 || b == 0) && draws_.one_in(2) ? 0 : a * b; }
  double rounded(double x) { return stored(accumulated(x)); }

  /// As far off as a function of so many ulps may be, once it is rounded.
  double sloppy(double x, double ulps, double absolute = 0) {
    if (!is_sloppy_ || !std::isfinite(x)) return rounded(x);
    return rounded(x + draws_.sign() * (std::abs(x) * (ulps - 0.51) * 0x1p-23 + 0.9 * absolute));
  }

  /// As far off as PTX permits.
  double hardware_tanh(double x) { return rounded(std::tanh(x) * (1 + draws_.sign() * 0x1p-11)); }

  /// To a quantiser's type. What overflows either saturates, or becomes what the type has for that.
  double converted(double x, Element dtype) {
    const auto [least, most] = limits_of(dtype);
    if (is_integer(dtype)) return std::isnan(x) ? 0 : std::clamp<double>(std::nearbyint(x), least, most);
    const double nearest = nearest_value(x, dtype);
    if (std::isnan(x) || (least <= nearest && nearest <= most)) return nearest;
    if (draws_.one_in(2)) return std::clamp<double>(nearest, least, most);
    return dtype_of(dtype).has_infinity() ? nearest : NAN;
  }

  Tensor written_out(Array& array, const Operand& output) {
    Tensor tensor{array.shape, {}, {}, output.element.value_or(element_)};
    const bool is_read_back = output.is_in_place() && is_narrow_float(tensor.element) && draws_.one_in(2);
    for (double& cell : array.cells) {
      const double nearest = is_quantised(tensor.element) ? converted(cell, tensor.element)
                                                          : nearest_value(cell, tensor.element);
      tensor.cells.push_back(std::isnan(nearest) ? quiet_nan : word_of(static_cast<float>(nearest)));
      if (is_read_back) cell = nearest;
    }
    return tensor;
  }

  void for_each_cell(const std::vector<formulas::syntax::IndexName>& indices, std::size_t first,
                     const std::function<void()>& visit) {
    if (first == indices.size()) return visit();
    for (Index i = 0, extent = extents_.at(indices[first].axis.text); i < extent; ++i) {
      scope_.emplace_back(indices[first].name.text, static_cast<double>(i));
      for_each_cell(indices, first + 1, visit);
      scope_.pop_back();
    }
  }

  std::optional<double> index_named(const std::string& name) const {
    for (auto index = scope_.rbegin(); index != scope_.rend(); ++index) {
      if (index->first == name) return index->second;
    }
    return std::nullopt;
  }

  bool is_position(const Expression& e) const {
    const std::string& head = e.head.text;
    if (e.form == Form::number) return head.find_first_not_of("0123456789") == std::string::npos;
    if (e.form == Form::name && index_named(head)) return true;
    if (e.form == Form::name || e.form == Form::cell)
      return arrays_.contains(head) && arrays_.at(head).is_whole;
    if (e.form == Form::call || e.form == Form::reduction) return head == "size" || head == "segment";
    return head != "/" && is_position(e.operands[0]) && is_position(e.operands.back());
  }

  double cell(const Expression& e) {
    const Array& array = arrays_.at(e.head.text);
    Index at = 0;
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
      at = at * array.shape[axis] + static_cast<Index>(position(e.operands[axis]));
    return array.cells.at(at);
  }

  double position(const Expression& e) {
    const std::string& head = e.head.text;
    if (e.form == Form::number) return std::stod(head);
    if (e.form == Form::call && head == "segment") {
      const std::vector<double>& starts = arrays_.at(e.operands[0].head.text).cells;
      const double at = position(e.operands[1]);
      return static_cast<double>(
          std::count_if(starts.begin() + 1, starts.end() - 1, [&](double start) { return start <= at; }));
    }
    if (e.form == Form::call) return static_cast<double>(extents_.at(e.operands[0].head.text));
    if (e.form == Form::name && index_named(head)) return *index_named(head);
    if (e.form == Form::name || e.form == Form::cell) return cell(e);
    const double a = position(e.operands[0]);
    if (e.form == Form::prefix) return -a;
    const double b = position(e.operands[1]);
    if (head == "+" || head == "-") return head == "+" ? a + b : a - b;
    if (head == "*") return a * b;
    return head == "//" ? std::floor(a / b) : a - b * std::floor(a / b);
  }

  bool holds(const Expression& e) {
    const std::string& head = e.head.text;
    if (e.form == Form::name) return cell(e) != 0;
    if (head == "not") return !holds(e.operands[0]);
    if (head == "and") return holds(e.operands[0]) && holds(e.operands[1]);
    if (head == "or") return holds(e.operands[0]) || holds(e.operands[1]);
    const bool is_whole = is_position(e.operands[0]) && is_position(e.operands[1]);
    const double a = is_whole ? position(e.operands[0]) : value(e.operands[0]);
    const double b = is_whole ? position(e.operands[1]) : value(e.operands[1]);
    if (head == "==" || head == "!=") return (a == b) == (head == "==");
    return (head[0] == '<' ? a < b : a > b) || (head.size() == 2 && a == b);
  }

  double quotient(double a, double b) {
    if (uses(freedom::approx_div)) return sloppy(a / b, 2.5);
    return draws_.one_in(2) ? rounded(a / b) : rounded(a * accumulated(1 / b));
  }

  /// A product that is added to something may be fused with it.
  double addend(const Expression& e, bool is_term) {
    if (e.form != Form::infix || e.head.text != "*" || is_position(e)) return value(e);
    const auto factor = [&](const Expression& operand) {
      const double x = value(operand);
      if (is_term && element_ == Element::float16 && std::abs(x) < 0x1p-14 && uses(freedom::half_flush))
        return 0.0;
      const bool is_cut = is_term && std::isfinite(x) && x == static_cast<float>(x) && uses(freedom::tf32);
      return is_cut ? float_of(word_of(static_cast<float>(x)) & ~Word{0x1fff}) : x;
    };
    const double a = factor(e.operands[0]);
    const double product = product_of(a, factor(e.operands[1]));
    return fuses_ && !is_term ? product : rounded(product);
  }

  std::vector<double> terms_of(const Expression& e) {
    const bool adds = e.head.text == "sum" || e.head.text == "mean";
    std::vector<double> terms;
    for_each_cell(e.indices, 0, [&] {
      terms.push_back(adds ? addend(e.operands[0], !fuses_) : value(e.operands[0]));
      std::swap(terms.back(), terms[draws_.below(terms.size())]);
    });
    return terms;
  }

  double total_of(std::vector<double> terms) {
    const bool is_chain = draws_.one_in(2);
    if (draws_.one_in(4) && std::ranges::none_of(terms, [](double x) { return std::isnan(x); }))
      std::ranges::sort(terms);
    terms[0] = accumulated(terms[0]);
    while (terms.size() > 1) {
      const double last = terms.back();
      terms.pop_back();
      double& partial = is_chain || fuses_ ? terms[0] : terms[draws_.below(terms.size())];
      partial = accumulated(partial + last);
      if (uses(freedom::half_sums) && is_narrow_float(element_)) partial = in_16_bits(partial);
    }
    return terms[0];
  }

  double mean_of(const std::vector<double>& terms) {
    const bool is_welford =
        draws_.one_in(3) && std::ranges::all_of(terms, [](double x) { return std::abs(x) < 1e37; });
    if (!is_welford) return quotient(total_of(terms), static_cast<double>(terms.size()));
    double mean = 0;
    double count = 0;
    for (const double term : terms)
      mean = accumulated(mean + accumulated(accumulated(term - mean) / ++count));
    return stored(mean);
  }

  double extreme(bool is_largest, double a, double b) {
    if (std::isunordered(a, b)) return draws_.one_in(2) ? a : b;
    return (is_largest ? b > a : b < a) ? b : a;
  }

  double reduced(const Expression& e) {
    const std::vector<double> terms = terms_of(e);
    if (e.head.text == "sum") return stored(total_of(terms));
    if (e.head.text == "mean") return mean_of(terms);
    double result = terms[0];
    for (const double term : terms) result = extreme(e.head.text == "max", result, term);
    return result;
  }

  double added(const Expression& e) {
    const std::array<double, 2> signs{1, e.head.text == "+" ? 1.0 : -1.0};
    for (const std::size_t side : {1, 0}) {
      if (e.operands[side].form != Form::reduction || e.operands[side].head.text != "sum") continue;
      std::vector<double> terms = terms_of(e.operands[side]);
      for (double& term : terms) term *= signs[side];
      const double start = signs[1 - side] * value(e.operands[1 - side]);
      if (draws_.one_in(2)) return rounded(start + stored(total_of(terms)));
      terms.insert(terms.begin(), start);
      return stored(total_of(terms));
    }
    const double a = addend(e.operands[0], false);
    return rounded(a + signs[1] * addend(e.operands[1], false));
  }

  double picked(const Expression& e) {
    auto at = static_cast<Index>(position(e.operands[0]));
    for (std::size_t source = 1;; ++source) {
      const std::vector<double>& cells = arrays_.at(e.operands.at(source).head.text).cells;
      if (at < cells.size()) return flushed(cells[at]);
      at -= cells.size();
    }
  }

  double called(const Expression& e) {
    const std::string& name = e.head.text;
    if (name == "where") return value(e.operands[holds(e.operands[0]) ? 1 : 2]);
    if (name == "pick") return picked(e);
    const double x = value(e.operands[0]);
    if (name == "cast" && e.operands.size() == 2) return converted(x, dtype_named(e.operands[1].head.text));
    const double y = e.operands.size() > 1 ? value(e.operands[1]) : 0;
    const double rough = uses(freedom::approx_math) ? 1 : 0;
    const double wave_error = rough * 0x1p-20 * std::max(1.0, std::abs(x));
    const auto exp_of = [&](double of) {
      return sloppy(std::exp(of), 4 + rough * 2 * std::min(std::abs(of), 200.0));
    };
    if ((name == "sigmoid" || name == "silu") && std::isfinite(x) && uses(freedom::approx_tanh)) {
      const double half = name == "silu" ? accumulated(0.5 * x) : 0.5;
      const double product = half * hardware_tanh(accumulated(0.5 * x));
      return rounded(half + (fuses_ ? product : rounded(product)));
    }
    if (name == "tanh" && uses(freedom::approx_tanh)) return hardware_tanh(x);
    if (name == "sigmoid" || name == "silu") return quotient(name == "silu" ? x : 1, rounded(1 + exp_of(-x)));
    if (name == "gelu" || name == "gelu_tanh") {
      const double cubic = rounded(x + rounded(rounded(0.044715) * rounded(rounded(x * x) * x)));
      const double inner = rounded(rounded(std::sqrt(2 / M_PI)) * cubic);
      if (name == "gelu_tanh" && uses(freedom::approx_tanh))
        return rounded(product_of(rounded(0.5 * x), rounded(1 + hardware_tanh(inner))));
      const double curve = name == "gelu" ? std::erf(rounded(x * rounded(M_SQRT1_2))) : std::tanh(inner);
      return rounded(product_of(rounded(0.5 * x), rounded(1 + sloppy(curve, 5, rough * 0x1p-20))));
    }
    if (name == "exp") return exp_of(x);
    if (name == "log") return sloppy(std::log(x), 4, rough * 0x1p-21);
    if (name == "sqrt") return rough != 0 ? sloppy(std::sqrt(x), 3) : rounded(std::sqrt(x));
    if (name == "rsqrt") return sloppy(1 / std::sqrt(x), 4);
    if (name == "tanh") return sloppy(std::tanh(x), 5, rough * 0x1p-20);
    if (name == "erf") return sloppy(std::erf(x), 5, rough * 0x1p-20);
    if (name == "sin") return sloppy(std::sin(x), 5, wave_error);
    if (name == "cos") return sloppy(std::cos(x), 5, wave_error);
    if (name == "pow" && rough != 0 && x > 0) return rounded(std::exp(rounded(y * rounded(std::log(x)))));
    if (name == "pow") return sloppy(std::pow(x, y), 4);
    if (name == "square") return rounded(x * x);
    if (name == "abs") return std::abs(x);
    if (name == "cast") return is_narrow_float(element_) && draws_.one_in(2) ? nearest_value(x, element_) : x;
    if (name == "bfloat16" || name == "float16")
      return draws_.one_in(2) ? nearest_value(x, float_dtype_named(name)) : x;
    if (name == "log2" || name == "exp2") {
      const double exact = name == "log2" ? std::log2(x) : std::exp2(x);
      const double exponent = name == "log2" ? exact : x;
      if (rough == 0 && exponent == std::floor(exponent)) return rounded(exact);
      return sloppy(exact, 4, name == "log2" ? rough * 0x1p-21 : 0);
    }
    if (name == "ceil") return std::ceil(x);
    if (name == "floor") return std::floor(x);
    if (name == "round") return std::nearbyint(x);
    if (name != "within") return extreme(name == "maximum", x, y);
    const double allowance = std::abs(x * y) + std::abs(value(e.operands[2]));
    // It leaves room for a rounding to float32.
    const double further = 0.99 * allowance - 0x1p-23 * std::abs(x) - 0x1p-149;
    return is_sloppy_ && std::isfinite(further) && further > 0 ? x + draws_.sign() * further : x;
  }

  double value(const Expression& e) {
    const std::string& head = e.head.text;
    if (is_position(e)) return rounded(position(e));
    if (e.form == Form::number) return rounded(std::stod(head));
    if (e.form == Form::name && head == "pi") return rounded(M_PI);
    if (e.form == Form::name && head == "roundoff") {
      const int bits = element_ == Element::bfloat16 ? 8 : element_ == Element::float16 ? 11 : 24;
      return std::ldexp(1.0, (allowed_ & freedom::tf32) != 0 ? -std::min(bits, 10) : -bits);
    }
    if (e.form == Form::name && head == "inf") return HUGE_VAL;
    if (e.form == Form::name || e.form == Form::cell) return flushed(cell(e));
    if (e.form == Form::prefix) return -value(e.operands[0]);
    if (e.form == Form::call) return called(e);
    if (e.form == Form::reduction) return reduced(e);
    if (head == "+" || head == "-") return added(e);
    const double a = value(e.operands[0]);
    const double b = value(e.operands[1]);
    return head == "*" ? rounded(product_of(a, b)) : quotient(a, b);
  }

  Draws& draws_;
  const formulas::Program& program_;
  const Element element_;
  const Freedoms allowed_;
  /// With 0 every step is in float64, with 1 some are, and otherwise none.
  const Index width_ = draws_.below(5);
  const bool fuses_ = draws_.one_in(2);
  const bool is_sloppy_ = draws_.one_in(2);
  std::map<std::string, Index> extents_;
  std::map<std::string, Array> arrays_;
  std::vector<std::vector<double>> defined_;
  std::vector<std::pair<std::string_view, double>> scope_;
};

}  // namespace kernlaw::oracle::intervals
